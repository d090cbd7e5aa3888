"""A first night on 100 million simulated events beside one on 10 million, once each."""

import shutil
from collections.abc import Iterator

from benchmarks.nights import large_shop, night
from benchmarks.results import Result, Table


def measure(runs: int) -> Iterator[Result | Table]:
    night(large_shop(100_000), "run", "--set", "als.factors=128")  # compiles
    nights, timings, sizes = [], [], []
    for events in (10_000_000, 100_000_000):
        folder = large_shop(events)
        nights.append(night(folder))
        timings.append(nights[-1].version.manifest["timings"])
        data, lake = nights[-1].version.metrics["data"], (folder / "data_lake").rglob("*")
        gigabytes = sum(path.lstat().st_size for path in lake) / 1e9
        sizes.append(f"{data['users']:,} users, {data['items']:,} items, lake {gigabytes:.1f} GB")
        shutil.rmtree(folder)
    small, large = nights
    ratio = large.seconds / small.seconds
    yield Result(
        "A first night on 100 million simulated events",
        f"{large}: {ratio:.1f}x the time; {sizes[1]}",
        f"10 million: {small}; {sizes[0]}",
        "12x; 16 GB",
        ratio <= 12 and large.gigabytes < 16,
    )
    rows = [
        (name, f"{timings[0][name]:.1f}", f"{seconds:.0f}")
        for name, seconds in timings[1].items()
        if seconds >= 5
    ]
    yield Table("Seconds in each stage", ("Stage", "10 million", "100 million"), rows)
