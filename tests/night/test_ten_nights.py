from datetime import timedelta
from pathlib import Path

import polars as pl

from penchant.lake import Lake
from penchant.lake.versions import all_versions
from tests.support import QUICK, current, small_shop, write_events, write_shop

SHUFFLED, CUT_SHORT = 4, 7


def test_ten_nights_in_a_row(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shop(tmp_path, QUICK + "[retention]\nversions = 3\n")
    year, sizes, promoted = small_shop().events, [], []
    for night in range(10):
        events = year.filter(
            pl.col("timestamp") <= pl.col("timestamp").max() - timedelta(9 - night)
        )
        if night == SHUFFLED:
            ids = events["user_id"].unique().sort()
            events = events.with_columns(pl.col("user_id").replace(ids, ids.shuffle(seed=0)))
        write_events(events.head(events.height // 2) if night == CUT_SHORT else events)
        ended = cli("run")
        assert ended.code == {SHUFFLED: 3, CUT_SHORT: 1}.get(night, 0), ended.err
        if night == SHUFFLED:
            assert "history is gone or changed" in ended.err
            assert cli("run").code == 3
        promoted.append(current().name)
        sizes.append(sum(each.stat().st_size for each in Path("data_lake").rglob("*")))

    assert [night for night in range(1, 10) if promoted[night] == promoted[night - 1]] == [
        SHUFFLED,
        CUT_SHORT,
    ]
    assert len(all_versions(Lake(Path("data_lake")))) == 3
    assert sizes[-1] < 1.1 * sizes[2]
    trend = current().metrics["trend"]
    assert [night["version"] for night in trend] == list(dict.fromkeys(promoted))
    assert all(night["outcome"]["users"] > 0 for night in trend[1:])
    assert sum(night["outcome"]["hit_rate"] for night in trend[1:]) > 0
