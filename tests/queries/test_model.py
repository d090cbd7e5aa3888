import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import penchant
from penchant.bayesnet import exact_posterior
from penchant.errors import InputError, LakeError, NewerFormatError, UnknownNameError
from penchant.lake.versions import seal
from penchant.schemas.ids import asked_ids
from tests.support import current


def test_answers_begin_with_the_promised_columns(model, users, items):
    promised = {
        "user_id item_id rank score reason": model.recommend(users),
        "user_id item_id rating like_probability": model.predict([(users[0], items[0])]),
        "user_id category probability prefers interest lift": model.preferences(users),
        "item_id similar_item_id rank score": model.similar(items[0]),
    }
    for names, table in promised.items():
        assert table.columns[: len(names.split())] == names.split()
        assert table.height


@pytest.mark.parametrize("n", [3, 10, 25])
def test_stored_lists_are_the_live_ones(model, live, users, items, n):
    for method, ids in (("recommend", users), ("buy_again", users), ("similar", items[9:3:-1])):
        expected = getattr(live, method)(ids, max(n, 10)).filter(pl.col("rank") <= n)
        found = getattr(model, method)(ids, n).select(expected.columns)
        assert_frame_equal(found, expected, abs_tol=1e-4)


def test_known_users_need_no_heavy_import(lake, users, items):
    script = f"""
import sys, penchant
assert "polars" not in sys.modules
from penchant.cli import app
model = penchant.load({str(lake)!r})
model.recommend({users!r}), model.preferences({users[0]!r}), model.similar({items[0]!r})
app(["recommend", {users[0]!r}, "--lake", {str(lake)!r}], standalone_mode=False)
assert not {{"numba", "scipy", "prefect", "great_expectations"}} & set(sys.modules)
model.recommend("nobody")
assert not {{"prefect", "great_expectations"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize(
    "asked",
    [
        17850,
        17850.0,
        "17850",
        [17850, "17850", 17850.0],
        np.array([17850.0]),
        np.int64(17850),
        {17850},
        pd.Series([17850]),
        pl.Series([17850]),
        pl.DataFrame({"user_id": [17850]}),
    ],
)
def test_an_id_may_come_in_any_form(asked):
    assert asked_ids(asked, "user_id").to_list() == ["17850"]


def test_unknown_ids_get_marked_rows_in_the_order_asked(model, users, items):
    for method, known in (
        (model.recommend, users),
        (model.preferences, users),
        (model.similar, items),
    ):
        asked = [known[0], "名前", known[1], "007"]
        table = method(asked)
        marks = table.select(pl.first(), "fallback").unique(maintain_order=True).rows()
        assert marks == list(zip(asked, [False, True, False, True], strict=True))
        assert table.select(pl.selectors.float().is_finite().all()).to_numpy().all()
        assert method([]).schema == table.schema
    assert model.buy_again("名前").is_empty()


def test_everyone_is_answered_by_default(model, dataset):
    assert model.recommend(n=2).height == 2 * len(dataset.users)
    assert model.preferences()["user_id"].n_unique() == len(dataset.users)


def test_titles_are_those_of_the_catalogue(model, dataset):
    titles = dict(dataset.item_table.select("item_id", "title").rows())
    table = model.similar(["", dataset.items.ids[-1], "zzz"])
    assert table["title"].to_list() == [titles.get(each) for each in table["item_id"]]
    assert table["similar_title"].to_list() == [titles[each] for each in table["similar_item_id"]]


def test_a_question_can_add_rules(model, dataset, users, items):
    categories = dict(dataset.item_table.select("item_id", "category").rows())
    coffee = model.recommend(users, 5, category="Coffee")["item_id"]
    assert len(coffee) == 5 * len(users)
    assert all("Coffee" in categories[each] for each in coffee)
    best = model.recommend(users[0])["item_id"].to_list()
    assert model.recommend(users[0], 9, block=best[0])["item_id"].to_list() == best[1:]
    assert model.recommend(users[0], only=best[2:4])["item_id"].to_list() == best[2:4]
    assert model.recommend(users[0], only=[]).is_empty()
    capped = model.similar(items[0], most_per_category=1)["similar_item_id"]
    assert len({categories[each][0] for each in capped}) == len(capped) == 10


def test_a_question_cannot_lift_the_recorded_rules(shop, users, model):
    blocked = model.recommend(users[0], 1, category="Coffee")["item_id"].item()
    version = current()
    rules = {"categories": ["Coffee"], "block": {"ids": [blocked]}}
    version.manifest["settings"]["lists"] |= rules
    seal(version.folder, version.manifest)
    ruled = penchant.load()
    assert blocked not in ruled.recommend(users[0], 50, block="other")["item_id"]
    assert ruled.recommend(users[0], only=blocked).is_empty()
    assert ruled.recommend("nobody", category="Pets").is_empty()


def test_new_events_steer_a_newcomers_answers(model):
    bought = model.items(category="Coffee")["item_id"][:6]
    events = pl.DataFrame({"user_id": 5, "item_id": bought})
    table = model.recommend_from(events)
    assert table["user_id"].to_list() == ["5"] * 10
    assert not table["fallback"].any() and set(table["item_id"]).isdisjoint(bought)
    assert model.preferences_from(events)["category"][0] == "Coffee"
    assert model.recommend_from(attributes={"user_id": ["5"], "age": [30]})["fallback"].all()


def test_predictions_are_the_models_own(model, live, users, items):
    pairs = pd.DataFrame(
        {"user_id": [users[0], "nobody", users[0]], "item_id": [items[0], items[0], "?"]}
    )
    table = model.predict(pairs)
    assert_frame_equal(table[:, :3], live.models.bmf.predict(pairs))
    assert table["like_probability"].is_between(0, 1, "none").all()
    assert table["fallback"].to_list() == [False, True, True]


def test_an_explanation_sums_to_the_published_score(model, users):
    for user in (users[0], "nobody"):
        row = model.recommend(user).row(4, named=True)
        parts = model.explain(user, row["item_id"])
        assert parts["contribution"].sum() == pytest.approx(row["score"], abs=1e-4)
        assert set(parts["fallback"]) == {row["fallback"]}


def test_a_query_is_within_its_error_of_exact_inference(model, live):
    network = live.models.preferences.network
    answer = model.query("rating", given={"category": "Coffee"})
    exact = exact_posterior(network, "rating", network.evidence({"category": ["Coffee"]}))[0]
    assert list(answer) == model.variables["rating"]
    assert np.abs(np.array(list(answer.values())) - exact).max() <= 5 * answer.error + 1e-6
    assert json.loads(json.dumps(answer)) == answer


def test_segments_count_every_buyer_once(model, dataset):
    segments, members = model.segments(), model.segment_members()
    assert members["user_id"].n_unique() == members.height == dataset.pairs["user"].n_unique()
    sizes = dict(segments.filter(pl.col("size") > 0).select("segment", "size").rows())
    assert sizes == dict(members["segment"].value_counts().rows())
    largest = members.filter(segment=segments["segment"][0])
    ratings = dataset.with_ids(dataset.pairs).join(largest, "user_id")["rating"]
    assert segments["mean_rating"][0] == pytest.approx(ratings.mean())


@pytest.mark.parametrize(
    ("question", "nearest"),
    [
        (lambda model: model.recommend(category="Cofee"), "Coffee"),
        (lambda model: model.query("preferense"), "preference"),
        (lambda model: model.query("preference", {"category": "coffee"}), "Coffee"),
        (lambda model: model.explain("anyone", "p1"), "P0001"),
        (lambda model: model.export("recommendation", "unwritten.csv"), "recommendations"),
        (lambda model: penchant.load(model.lake.root, "v2025"), "v20"),
    ],
)
def test_an_unknown_name_gets_the_nearest(model, question, nearest):
    with pytest.raises(UnknownNameError, match=f"\\. .*'{nearest}"):
        question(model)


@pytest.mark.parametrize(
    "keywords", [{"n": 0}, {"n": 2.5}, {"users": [None]}, {"most_per_category": 0}]
)
def test_senseless_arguments_are_refused(model, keywords):
    with pytest.raises(InputError):
        model.recommend(**keywords)


@pytest.mark.parametrize("part", ["recommendations.parquet", "als/items.parquet"])
def test_a_changed_byte_is_an_error_and_no_answer(shop, users, part):
    path = current().folder / part
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(LakeError, match=f"damaged: {part}"):
        penchant.load().recommend([users[0], "nobody"])


def test_a_newer_or_missing_version_is_an_error(shop, users):
    with pytest.raises(LakeError, match="no current version"):
        penchant.load("elsewhere")
    model, version = penchant.load(), current()
    seal(version.folder, version.manifest | {"format": 99})
    with pytest.raises(NewerFormatError):
        penchant.load()
    shutil.rmtree(version.folder)
    with pytest.raises(LakeError, match="no longer"):
        model.recommend(users)


def test_a_loaded_model_keeps_its_version_but_not_the_forgotten(shop, cli, users, monkeypatch):
    model = penchant.load()
    before = model.recommend(users, 11)
    assert cli("forget", users[0]).code == 0
    Path("data_lake/current.json").write_text('{"version": "v20990101-00000000"}')
    monkeypatch.chdir("data_lake")
    for n in (10, 11):
        assert model.recommend(users[0], n)["fallback"].all()
    assert model.recommend(users[1])["item_id"][0] == before.filter(user_id=users[1])["item_id"][0]
