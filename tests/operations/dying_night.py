"""A night that kills itself at the first point where none has died yet."""

import logging
import os
import re
import signal
import sys
from pathlib import Path

from prefect.runtime import task_run

from penchant.flows import nightly

GRAVES = Path("graves.txt")


def die_once(point):
    if point not in GRAVES.read_text().splitlines():
        with GRAVES.open("a") as graves:
            print(point, file=graves)
        os.kill(os.getpid(), signal.SIGKILL)


def before_renames(event, arguments):
    """Just before a stage's finished work would appear, and at each step of publishing."""
    if event == "os.rename" and "data_lake" in str(arguments[1]) and (name := task_run.name):
        target = Path(arguments[1])
        if name != "publish":
            die_once(name)
        elif target.parent.name in ("versions", "data_lake") or target.name == "items.parquet":
            die_once(f"publish {re.sub('[0-9a-f]{8}', '', target.name)}")


class AtTheEndOfATask(logging.Handler):
    """For the stages that store nothing."""

    def emit(self, record):
        if task_run.name in ("gate", "report") and record.getMessage().endswith(" s"):
            die_once(task_run.name)


if __name__ == "__main__":
    sys.addaudithook(before_renames)
    logging.getLogger("penchant").addHandler(AtTheEndOfATask())
    nightly()
