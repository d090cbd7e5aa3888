import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from penchant.dataset import Dataset, Holdout
from penchant.dataset.frames import as_events
from penchant.errors import InputError, UnknownNameError
from penchant.evaluation.baselines import baseline_lists
from penchant.schemas.outputs import OUTPUTS, STAMP
from penchant.serving import blocks
from penchant.serving.blend import Blend, fit_blend
from penchant.serving.bundle import Models
from penchant.serving.pairs import Pairs
from penchant.serving.recommender import Recommender
from penchant.serving.shoppers import Shoppers, _with_events
from penchant.serving.weights import Ranking

PAIR = ["user_id", "item_id"]


def all_scores(recommender, users, items):
    catalogue, named = recommender.catalogue, Shoppers.named(recommender.models, users)
    pairs = Pairs.grid(len(users), catalogue.items.find(items))
    parts = recommender.blend.contributions(catalogue, named, pairs)
    return catalogue.table(users, pairs, score=sum(parts.values()))


@pytest.fixture(scope="module")
def lists(recommender):
    return recommender.recommend()


@pytest.fixture(scope="module")
def regulars(owned):
    counts = owned.group_by("user_id").len().sort("user_id")
    return counts.filter(pl.col("len") >= 10)["user_id"][:20]


def test_tables_have_the_published_columns_even_when_empty(recommender):
    for ids in (None, []):
        tables = {
            "recommendations": recommender.recommend(ids),
            "buy_again": recommender.buy_again(ids),
            "similar_items": recommender.similar(ids),
        }
        for name, table in tables.items():
            assert OUTPUTS[name].items() - STAMP.items() <= table.schema.items()
            assert table["score"].is_finite().all() and not any(table.null_count().row(0))


def test_a_query_gives_the_rows_of_the_nightly_table(recommender, lists):
    for user in recommender.models.dataset.users.ids[::97]:
        assert_frame_equal(recommender.recommend(user), lists.filter(user_id=user))
        assert_frame_equal(recommender.recommend(user, 3), lists.filter(user_id=user)[:3])


def test_lists_do_not_depend_on_threads_or_blocks(recommender, lists, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_IDS_PER_SHARD", 37)
    for threads in "13":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        assert_frame_equal(recommender.recommend(), lists, check_exact=True)


def test_lists_are_nearly_those_from_scoring_the_whole_catalogue(recommender, owned, regulars):
    scores = all_scores(recommender, regulars, recommender.eligible)
    ranked = scores.join(owned, PAIR, how="anti").sort("score", descending=True)
    best = ranked.group_by("user_id").head(10)
    assert recommender.recommend(regulars).join(best, [*PAIR, "score"]).height >= 0.95 * best.height


def test_saved_models_give_the_same_lists(recommender, lists, tmp_path):
    for name in ("dataset", "als", "aspects", "neighbours", "bmf", "preferences"):
        getattr(recommender.models, name).save(tmp_path / name)
    assert_frame_equal(Recommender(Models.load(tmp_path), recommender.blend).recommend(), lists)


def test_unknown_users_and_items_get_what_is_selling_now_marked(recommender, regulars):
    selling = recommender.models.dataset.items.at(recommender.rules.best_sellers[:10]).to_list()
    lists = recommender.recommend(["名前", regulars[0]])
    assert lists["fallback"].to_list() == [True] * 10 + [False] * 10
    assert lists["item_id"][:10].to_list() == selling
    assert lists["reason"][:10].str.contains("^(popular|trending) in ").all()
    similar = recommender.similar("no such item")
    assert similar["fallback"].all() and similar["similar_item_id"].to_list() == selling
    assert recommender.buy_again("名前").is_empty()


def test_a_user_who_owns_everything_gets_no_rows(fit_models):
    models = fit_models({"user_id": ["all", "all", "all", "one"], "item_id": list("abca")})
    assert Recommender(models).recommend()["user_id"].to_list() == ["one", "one"]


def test_reasons_name_something_that_the_user_bought_and_did_not_dislike(recommender, lists, owned):
    named = lists.filter(pl.col("reason").str.starts_with("because you bought "))
    titles = owned.filter(pl.col("rating").fill_null(5) >= 3).join(
        recommender.models.dataset.item_table, "item_id"
    )
    true = titles.select("user_id", reason="because you bought " + pl.col("title"))
    assert named.height > lists.height / 3
    assert named.join(true, ["user_id", "reason"], how="anti").is_empty()


def test_an_explanation_sums_to_the_score(recommender, lists, owned):
    rows = pl.concat([lists.gather_every(499), recommender.recommend("a stranger", 1)])
    for user, item, score in rows.select(*PAIR, "score").rows():
        parts = recommender.explain(user, item)
        assert parts["contribution"].sum() == pytest.approx(score, abs=1e-4)
        assert set(parts["item_id"].drop_nulls()) <= set(owned.filter(user_id=user)["item_id"])


def test_past_items_share_the_als_part_as_a_dense_solve_says(recommender, regulars):
    models, user = recommender.models, regulars[0]
    only_als = Recommender(models, Blend(new_items=Ranking(weights={"als": 1})))
    item = only_als.recommend(user)["item_id"][0]
    factors = models.als.item_factors.astype(float)
    counts = models.dataset.purchases[models.dataset.users.find([user])].toarray()[0]
    confidence = 1 + np.where(counts > 0, models.als.objective.weights(np.maximum(counts, 1)), 0)
    system = factors.T * confidence @ factors + 20 * np.eye(16)
    target = np.linalg.solve(system, factors[models.dataset.items.find([item])[0]])
    terms = (factors @ target * confidence)[counts > 0]
    shares = only_als.explain(user, item).sort("item_id")["contribution"].to_numpy()
    np.testing.assert_allclose(shares / shares.sum(), terms / terms.sum(), atol=1e-4)


def test_a_folded_in_twin_gets_nearly_the_same_list(recommender, split, shop, regulars):
    def twins(table):
        own = table.filter(pl.col("user_id").is_in(regulars.implode()))
        return own.with_columns(pl.col("user_id") + " twin")

    folded = recommender.recommend_from(twins(split.before_test), users=twins(shop.users))
    assert not folded["fallback"].any()
    assert folded.join(twins(recommender.recommend(regulars)), PAIR).height >= 0.85 * folded.height


def test_new_events_of_a_known_user_add_to_their_history(recommender, owned, regulars):
    user = regulars[0]
    bought = recommender.recommend(user)["item_id"][0]
    lists = recommender.recommend_from({"user_id": [user] * 2, "item_id": [bought, "unheard of"]})
    assert lists.height == 10
    assert not set(lists["item_id"]) & {bought, *owned.filter(user_id=user)["item_id"]}


@given(
    times=st.integers(1, 7),
    units=st.sampled_from([1, 3]),
    opinion=st.sampled_from([{}, {"rating": 4}, {"sentiment": "good"}]),
    later=st.dictionaries(
        st.integers(0, 40).map(lambda n: 2 * n + 1), st.integers(-9, 2), min_size=1
    ),
)
def test_a_new_return_undoes_stored_purchases_as_the_next_night_will(times, units, opinion, later):
    def log(days, quantities, **facts):
        seconds = [86_400 * day for day in days]
        columns = {"user_id": "a", "item_id": "x", "quantity": quantities, "timestamp": seconds}
        return pl.DataFrame(columns | facts)

    past = [log(range(10, 10 * times + 1, 10), units, **opinion), log([0], 1, item_id="y")]
    new = log([*later, 5], [*later.values(), -1])
    stored, expected = (
        Dataset.of(pl.concat(each, how="diagonal_relaxed")) for each in (past, [*past, new])
    )
    folded = _with_events(stored, stored.users, np.array([0]), as_events(new))
    columns = ["purchases", "quantity", "rating"]
    assert folded.select(columns).rows() == expected.pairs.select(columns).rows()
    bought = pl.col("last_at").filter(pl.col("purchases") > 0)
    assert folded.select(bought).equals(expected.pairs.select(bought))


def test_events_of_unknown_items_alone_give_a_fallback(recommender):
    lists = recommender.recommend_from({"user_id": ["new"], "item_id": ["unheard of"]})
    assert_frame_equal(lists, recommender.recommend("new"))


def test_users_with_attributes_alone_get_what_others_like_them_buy(fit_models):
    random = np.random.default_rng(0)
    users = pl.DataFrame({"user_id": range(402), "pet": ["cat", "dog"] * 201})
    items = pl.DataFrame({"item_id": range(40), "category": ["Cats", "Dogs"] * 20})
    user = random.integers(400, size=3000)
    item = 2 * random.integers(20, size=3000) + (user % 2 ^ (random.random(3000) < 0.1))
    rating = np.where(user % 2 == item % 2, 5, 2) - random.integers(2, size=3000)
    models = fit_models({"user_id": user, "item_id": item, "rating": rating}, items, users, True)
    recommender = Recommender(models)
    stored = recommender.recommend([400, 401])
    given = recommender.recommend_from(users={"user_id": ["a", "b"], "pet": ["cat", "dog"]})
    assert_frame_equal(given.drop("user_id"), stored.drop("user_id"))
    assert stored["fallback"].all() and stored["reason"].str.ends_with("people like you").all()
    assert (stored["item_id"].cast(int) % 2).to_list() == [0] * 10 + [1] * 10
    parts = dict(recommender.explain(401, 1).select("part", "contribution").rows())
    assert parts["preference"] == pytest.approx(
        np.log(models.preferences.item_lift(models.dataset.users.find([401]), [1])[0]), abs=0.05
    )


def test_attributes_that_cannot_be_read_count_as_missing(recommender):
    attributes = recommender.models.dataset.user_attributes
    tables = [
        recommender.recommend_from(users={"user_id": ["new"]} | dict.fromkeys(attributes, value))
        for value in (None, "unheard of")
    ]
    assert tables[0].height == 10 and tables[0]["score"].is_finite().all()
    assert_frame_equal(*tables)


def test_a_new_item_is_placed_by_its_attributes(shop, fit_models):
    new = pl.DataFrame({"item_id": ["new"], "category": ["Baking"]})
    items = pl.concat([shop.items.select("item_id", "category").cast(pl.String), new])
    recommender = Recommender(fit_models(shop.events, items))
    similar = recommender.similar("new").join(items, left_on="similar_item_id", right_on="item_id")
    assert not similar["fallback"].any()
    assert similar["category"].str.contains("Baking").sum() >= 8
    everyone = recommender.models.dataset.users.ids
    scores = all_scores(recommender, everyone, ["new"]).sort("score", descending=True)
    bakers = shop.tastes.filter(category="Baking")["user_id"].implode()
    is_baker = scores["user_id"].is_in(bakers)
    assert is_baker[:100].mean() > 3 * is_baker.mean()


def test_similar_items_share_a_category_and_leave_out_the_item_itself(recommender):
    categories = recommender.models.dataset.item_table.select("item_id", "category")
    similar = (
        recommender.similar(n=3)
        .join(categories, "item_id")
        .join(categories, left_on="similar_item_id", right_on="item_id")
    )
    assert (similar["item_id"] != similar["similar_item_id"]).all()
    assert (similar["category"] == similar["category_right"]).mean() > 0.5


def test_buy_again_holds_past_items_and_only_where_customers_reorder(
    recommender, owned, shop, fit_models
):
    again = recommender.buy_again().join(owned, PAIR, how="left")
    assert again.height and not again["purchases"].has_nulls()
    often = again.filter(pl.col("purchases") > 1)
    assert (
        often.select(pl.col("reason").str.extract(r"(\d+) times").cast(int) == pl.col("purchases"))
        .to_series()
        .all()
    )
    once_each = shop.events.filter(pl.col("quantity") > 0).unique(PAIR)
    assert Recommender(fit_models(once_each)).buy_again().is_empty()


def test_bad_arguments_are_named(recommender):
    with pytest.raises(InputError, match="length"):
        recommender.recommend(n=0)
    with pytest.raises(InputError, match="user_id is missing"):
        recommender.recommend([None])
    with pytest.raises(InputError, match="from 1 to 5, not 660"):
        recommender.recommend_from({"user_id": ["new"], "item_id": ["P0001"], "rating": [660]})
    with pytest.raises(UnknownNameError, match="Nearest: 'P0"):
        recommender.explain("anyone", "P001x")


@pytest.mark.parametrize(
    "events",
    [
        {"user_id": [1], "item_id": [1]},
        {"user_id": [1] * 5, "item_id": [1, 1, 2, 3, 4], "timestamp": [7] * 5},
        {"user_id": [1, 2, 3], "item_id": [1, 1, 1], "rating": [0, 1, None]},
        {"user_id": [1, 1, 2, 2], "item_id": [1, 2, 2, 3], "timestamp": [0, None, 4 * 10**9, None]},
        {"user_id": [1, 1, 2], "item_id": [1, 1, 2], "quantity": [1, -1, 80_000]},
    ],
)
def test_degenerate_data_gives_finite_tables(events, fit_models):
    with np.errstate(divide="raise", invalid="raise"):
        models = fit_models(events)
        recommender = Recommender(models, fit_blend(models, Holdout.of(events, models.dataset)))
        tables = [recommender.recommend([1, 2, 9]), recommender.buy_again(), recommender.similar()]
        tables.append(recommender.recommend_from({"user_id": [9], "item_id": [1]}))
    assert tables[0].height and all(table["score"].is_finite().all() for table in tables)
    assert recommender.explain(1, 1)["contribution"].is_finite().all()
    assert {each.height for each in baseline_lists(recommender, [1, 2, 9]).values()} == {
        tables[0].height
    }


def test_later_purchases_count_ties_as_half(recommender):
    shoppers = Shoppers.named(recommender.models, recommender.models.dataset.users.ids[:200])
    later = (pl.len() - pl.col("last_at").rank()).over("user")
    assert shoppers.later_purchases.tolist() == shoppers.pairs.select(later).to_series().to_list()
