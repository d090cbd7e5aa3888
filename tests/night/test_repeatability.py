"""Nothing leaks from the test period, runs repeat, and only what changed is done again."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from penchant.dataset.frames import as_events
from penchant.dataset.split import split_events
from penchant.lake import Lake
from penchant.lake.versions import readable_versions
from penchant.models import AspectModel
from penchant.schemas.evaluation import SplitSettings
from penchant.schemas.outputs import OUTPUTS
from tests.support import current, small_shop, snapshot, with_next_day, write_events

EVENTS = small_shop().events


def stages(lake="data_lake"):
    return {path.name for path in Path(lake, "cache").iterdir()}


def kinds(names):
    return {name.rpartition("-")[0] for name in names}


def fitted_without_test(lake):
    """The content of each model stage but those of the last fit, which is the published one."""
    published = set(snapshot(current(lake).folder).values())
    models = (
        "train",
        "train+validation",
        "bmf",
        "als",
        "aspects",
        "neighbours",
        "cpts",
        "imputation",
    )
    folders = [Path(lake, "cache", name) for name in stages(lake) if kinds([name]) <= set(models)]
    contents = [(kinds([each.name]).pop(), frozenset(snapshot(each).values())) for each in folders]
    return {
        (kind, files)
        for kind, files in contents
        if kind.startswith("train") or not files <= published
    }


def test_scrambling_the_test_period_changes_no_evaluated_model(cli, shop):
    begins = split_events(as_events(EVENTS), SplitSettings(), 0).test["timestamp"].min()
    earlier, test = (
        EVENTS.filter((pl.col("timestamp") >= begins) == each) for each in (False, True)
    )
    random = np.random.default_rng(0)
    # Returns and re-ratings of earlier purchases, and customers and items never seen before.
    old = earlier.sample(test.height, seed=0)
    is_old = pl.Series(random.random(test.height) < 0.6)
    scrambled = test.with_columns(
        user_id=old["user_id"].zip_with(is_old, "0" + test["user_id"].shuffle(1)),
        item_id=old["item_id"].zip_with(is_old, test["item_id"].shuffle(2).replace("P0001", "0")),
        quantity=random.choice([-3, -1, 1, 2], test.height),
        rating=random.integers(1, 6, test.height, np.int8),
    )
    write_events(pl.concat([earlier, scrambled]))
    assert cli("run", "--lake", "scrambled").code == 0

    one, other = current(), current("scrambled")
    assert one.metrics["lists"] != other.metrics["lists"]
    assert (one.folder / "tuning.json").read_text() == (other.folder / "tuning.json").read_text()
    assert one.manifest["settings"]["als"] == other.manifest["settings"]["als"]
    same = [kind for kind, _ in fitted_without_test("data_lake") & fitted_without_test("scrambled")]
    assert {kind: same.count(kind) for kind in same} == {
        "train": 1,
        "train+validation": 1,
    } | dict.fromkeys(("bmf", "als", "aspects", "neighbours", "cpts", "imputation"), 2)


def test_row_order_and_thread_count_change_no_table(cli, shop, monkeypatch):
    write_events(EVENTS.sample(fraction=1, shuffle=True, seed=3))
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    assert cli("run", "--lake", "again").code == 0
    for name in OUTPUTS:
        assert_frame_equal(current("again").table(name), current().table(name), check_exact=True)
    assert current("again").metrics == current().metrics


def test_a_night_with_nothing_new_makes_no_version(cli, shop):
    before = snapshot("data_lake/versions")
    shutil.copy("events.csv", "copy.csv")
    night = cli("run", "--events", "copy.csv", "--events", "events.csv")
    assert (night.code, "Nothing is new" in night.out) == (0, True)
    assert snapshot("data_lake/versions") == before


def test_an_als_experiment_reruns_only_what_depends_on_als(cli, shop):
    first, before = current(), stages()
    night = cli("run", "--set", "als.factors=24")
    assert "is an experiment" in night.out
    assert "Beside the current version" in night.out
    assert current() == first
    assert kinds(stages() - before) - {"ingest", "validate", "segments"} == {
        "als",
        "blend",
        "evaluation",
        "unrated",
        "outputs",
    }

    experiment = readable_versions(Lake(shop / "data_lake"))[-1]
    assert experiment.manifest["experiment"] == {"als.factors": 24}
    assert "current settings" in experiment.metrics["lists"]["models"]
    compared = json.loads(cli("compare", experiment.name, "--json").out)
    assert [row["what"] for row in compared if row["what"].startswith("als.")] == ["als.factors"]
    assert "Promoted" in cli("run", "--set", "als.factors=24", "--promote").out
    assert current() == experiment


def test_the_next_night_reuses_the_tuning_and_keeps_segment_numbers(cli, shop):
    first, before = current(), stages()
    newcomer = EVENTS.tail(1).with_columns(
        user_id=pl.lit("0 sorts first"), quantity=pl.lit(1, pl.Int64)
    )
    write_events(pl.concat([with_next_day(EVENTS), newcomer]))
    night = cli("run")
    assert "Promoted" in night.out, night.err
    assert not kinds(stages() - before) & {"tuned-als", "tuned-aspects", "blend", "calibration"}
    assert night.err.count("Models:") == 2

    def segments(version):
        model = AspectModel.load(version.folder / "aspects")
        return model.numbers[model.item_aspects]

    assert np.mean(segments(first) == segments(current())) > 0.5
