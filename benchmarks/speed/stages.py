"""How each stage's time and memory grow from 1 to 10 million events, on the same settings."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.nights import PENCHANT, environment, large_shop
from benchmarks.results import Table
from benchmarks.timing import peak_megabytes, restart_peak
from penchant.lake import Lake
from penchant.lake.versions import open_version

# Left alone, each shop would choose its own ranks and counts of iterations.
FIXED = """
als = {factors = 64, alpha = 16, regularization = 200}
bmf = {factors = 14, sweeps = 50}
[aspects]
aspects = 16
unrated_weight = 1
smoothing = 1
tempering = 0.8
iterations = 20
tolerance = 0
"""
STAGE_ENDED = re.compile(r"  (\S.*?) +[\d.]+ s$")


def stage_costs(folder: Path) -> dict[str, tuple[float, float]]:
    """Each stage's seconds, and the process's peak megabytes while it ran."""
    with (folder / "penchant.toml").open("a") as settings:
        settings.write(FIXED)
    peaks: dict[str, float] = {}
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([PENCHANT, "run"], cwd=folder, env=environment(), **output) as night:
        for ended in filter(None, map(STAGE_ENDED.match, night.stderr)):
            peaks[ended[1]] = max(peaks.get(ended[1], 0), peak_megabytes(night.pid))
            restart_peak(night.pid)
    timings = open_version(Lake(folder / "data_lake")).manifest["timings"]
    return {name: (seconds, peaks[name]) for name, seconds in timings.items()}


def measure(runs: int) -> Iterator[Table]:
    stage_costs(large_shop(100_000))  # compiles
    small, large = (stage_costs(large_shop(events)) for events in (1_000_000, 10_000_000))
    rows = [
        (
            name,
            f"{small[name][0]:.2f} s, {small[name][1]:,.0f} MB",
            f"{seconds:.1f} s, {megabytes:,.0f} MB",
            f"{seconds / small[name][0]:.1f}x",
        )
        for name, (seconds, megabytes) in large.items()
        if seconds >= 1
    ]
    yield Table("Each stage", ("Stage", "1 million", "10 million", "Time grows"), rows)
