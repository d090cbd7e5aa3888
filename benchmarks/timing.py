"""Timing contenders side by side."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from penchant import compute


@dataclass(frozen=True)
class Timing:
    seconds: float
    """The median over the repeats."""
    peak_megabytes: float
    """How far resident memory rose above its level at the start, at most."""
    outcome: Any

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.peak_megabytes:,.0f} MB"


def race(contenders: dict[str, Callable[[], Any]], repeats: int) -> dict[str, Timing]:
    """Run the contenders in turn, `repeats` times over. Compile kernels before calling this."""
    laps: dict[str, list[Timing]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, contender in contenders.items():
            laps[name].append(_time(contender))
    return {
        name: Timing(
            statistics.median(lap.seconds for lap in own),
            max(lap.peak_megabytes for lap in own),
            own[-1].outcome,
        )
        for name, own in laps.items()
    }


def per_iteration(fit: Callable[[int], object], counts: tuple[int, int], runs: int) -> float:
    """The difference between two counts of iterations leaves out what is done only once."""
    short, long = race({str(count): partial(fit, count) for count in counts}, runs).values()
    return (long.seconds - short.seconds) / (counts[1] - counts[0])


def iteration_costs(
    fit: Callable[[], object], meter: Callable[[], float] = time.perf_counter
) -> list[float]:
    """What each whole iteration of one of our models takes, serial work included."""
    costs, progress = [], compute.progress

    def timed(steps, label):
        for step in progress(steps, label):
            started = meter()
            yield step
            costs.append(meter() - started)

    with mock.patch.object(compute, "progress", timed):
        fit()
    return costs


def restart_peak(process: int | str = "self") -> float:
    """Linux alone. Returns the megabytes that are resident now."""
    Path(f"/proc/{process}/clear_refs").write_text("5")
    return _megabytes("VmRSS", process)


def peak_megabytes(process: int | str = "self") -> float:
    return _megabytes("VmHWM", process)


def _time(contender: Callable[[], Any]) -> Timing:
    resident, started = restart_peak(), time.perf_counter()
    outcome = contender()
    return Timing(time.perf_counter() - started, max(peak_megabytes() - resident, 0), outcome)


def _megabytes(field: str, process: int | str) -> float:
    status = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024
