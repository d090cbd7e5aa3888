"""Whole nights on 1 and 10 million simulated events, once each."""

from collections.abc import Iterator

from benchmarks.nights import simulated_nights
from benchmarks.results import Result


def measure(runs: int) -> Iterator[Result]:
    (small_first, small), (large_first, large) = map(simulated_nights, (1_000_000, 10_000_000))
    yield Result(
        "1 million simulated events: first night; tuning reused", f"{small_first}; {small}"
    )
    yield Result("10 million simulated events, first night", str(large_first))
    is_within = large.seconds <= 300 and large.gigabytes <= 4
    yield Result(
        "10 million simulated events, tuning reused", str(large), "", "300 s; 4 GB", is_within
    )
    size = large.version.report.stat().st_size / 1e6
    yield Result("Its report", f"{size:.2f} MB", target="3 MB", met=size <= 3)
