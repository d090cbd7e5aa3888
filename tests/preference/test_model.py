import numpy as np
import polars as pl
import pyagrum
import pytest
from polars.testing import assert_frame_equal

from benchmarks import networks
from benchmarks.preference_fits import planted_auc
from penchant import preference
from penchant.bayesnet import to_bif
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError, UnknownNameError
from penchant.evaluation.metrics import auc, calibration_error, log_loss
from penchant.preference import PreferenceModel, calibrate, for_newcomer, forecasts
from penchant.preference.calibration import Odds, Weights
from penchant.schemas.network import NetworkSettings


def test_lift_recovers_the_planted_tastes(fit, shop):
    assert planted_auc(fit.model, fit.dataset, shop.tastes) > 0.85


def test_the_table_means_what_it_says(fit):
    table = fit.model.table()
    assert table.columns == ["user_id", "category", "probability", "prefers", "interest", "lift"]
    assert table.height == fit.dataset.shape[0] * 12
    assert (table["prefers"] == (table["probability"] >= 0.67)).all()
    users = table.group_by("user_id").agg(pl.sum("interest"), pl.col("lift").diff().max())
    assert users["interest"].to_numpy() == pytest.approx(1, abs=1e-4)
    assert users["lift"].max() <= 0
    assert table.group_by("category").agg(pl.mean("lift"))["lift"].to_numpy() == pytest.approx(
        1, abs=0.15
    )


def test_context_is_only_a_parent_of_the_latent_and_responses_only_its_children(fit):
    parents, layout = fit.model.network.graph.parents, fit.model.layout
    assert "category" in parents["preference"]
    assert all(parents[name] == ["preference"] for name in layout.responses)
    assert all(
        set(parents[name]) <= set(layout.context) for name in [*layout.context, "preference"]
    )
    assert np.diff(fit.model.diagnostics.objectives).min() > -1e-12
    assert fit.model.diagnostics.gap_to_exact < 0.01


def test_yes_means_liking(fit):
    lowest, *_, highest = fit.model.diagnostics.liking_given_outcome.values()
    assert lowest < 0.1 < 0.9 < highest


def test_the_odds_are_the_networks_posterior(fit):
    """At the centre of a response's bin, where interpolation adds nothing."""
    model, user, category = fit.model, 7, 3
    response, parents = model.layout.evidence[0], model.network.graph.parents["preference"]
    given = {"category": model.categories.names[category], response.name: response.states[1]}
    for each in model.layout.users:
        if each.name in parents:
            given[each.name] = each.state_of(fit.dataset.user_table[each.name][user])
    base, parts = model.table_odds(np.array([user]), np.array([category]))
    odds = np.exp(base + parts["context"] + model.log_ratio(response.name, response.centres[1]))
    expected = networks.exact_marginals(networks.to_pyagrum(model.network), given)["preference"]
    assert odds / (1 + odds) == pytest.approx(expected[1], abs=0.01)
    assert model.query("preference", given).probabilities["yes"] == pytest.approx(
        expected[1], abs=0.01
    )


def test_calibration_carries_over_to_a_refitted_network_and_other_users(fit):
    pairs = fit.holdout.pairs
    one, other = (type(fit.holdout)(pairs.filter(pl.col("user") % 2 == side)) for side in (0, 1))
    refitted = preference.fit_preferences(fit.dataset, fit.bmf, None, fit.als, seed=5)
    raw = forecasts(refitted, other)
    calibrated = forecasts(refitted.calibrated(calibrate(fit.model, one)), other)
    assert log_loss(*calibrated.table[:2]) < log_loss(*raw.table[:2]) + 0.01
    assert calibration_error(*calibrated.table[:2]) < 0.07
    assert auc(*calibrated.table[:2]) > auc(raw.table.happened, raw.baseline) - 0.02


def test_weights_recover_a_planted_distortion_and_never_turn_evidence_round():
    stream = np.random.default_rng(0)
    true, misleading = stream.normal(size=(2, 50_000))
    happened = stream.logistic(size=50_000) < 1 + true - 0.3 * misleading
    weights = Weights.fit(Odds(-2.0, {"sharp": 4 * true, "misleading": misleading}), happened)
    assert weights.shift == pytest.approx(3, abs=0.05)
    assert weights.slopes == pytest.approx({"sharp": 0.25, "misleading": 0}, abs=0.01)


def test_an_items_lift_is_its_categorys(fit):
    users, items = np.arange(20).repeat(100), np.tile(np.arange(100), 20)
    expected = (fit.model.lifts(np.arange(20)) @ fit.model.categories.membership[:100].T).ravel()
    assert fit.model.item_lift(users, items) == pytest.approx(expected, rel=1e-5)
    assert fit.model.item_lift(users[::97], items[::97]) == pytest.approx(expected[::97], rel=1e-5)


def test_unknown_users_and_items_get_finite_answers(fit):
    users, items = [UNKNOWN, 0, UNKNOWN], [0, UNKNOWN, UNKNOWN]
    chances = fit.model.like_probability(users, items)
    assert ((chances > 0) & (chances < 1)).all()
    assert fit.model.item_lift(users, items)[1:].tolist() == [1, 1]
    assert fit.model.table([UNKNOWN])["lift"].is_finite().all()
    assert fit.model.table([]).schema == fit.model.table([0]).schema
    assert len(fit.model.like_probability([], [])) == 0
    with pytest.raises(InputError, match="positions"):
        fit.model.like_probability([10**6], [0])


def test_a_folded_in_history_gives_about_the_users_own_rows(fit):
    user = int(np.diff(fit.dataset.purchases.indptr).argmax())
    history = fit.dataset.pairs.filter(user=user)
    attributes = fit.dataset.user_table.row(user, named=True)
    newcomer = for_newcomer(
        fit.model,
        "new",
        attributes,
        history["item"],
        history["purchases"],
        history["rating"],
        bmf=fit.bmf,
        als=fit.als,
    )
    assert newcomer.table()["user_id"].unique().to_list() == ["new"]
    assert newcomer.lifts([0]) == pytest.approx(fit.model.lifts([user]), abs=0.15)


def test_a_newcomer_without_attributes_is_the_unknown_user(fit):
    newcomer = for_newcomer(fit.model, "new", {"region": "Atlantis", "shoe size": 9})
    assert newcomer.lifts([0]) == pytest.approx(fit.model.lifts([UNKNOWN]))


def test_a_newcomers_interest_follows_what_their_age_group_favours(fit, shop):
    tastes = shop.tastes.join(shop.users, on="user_id")
    young, old = (
        np.array([own["category"].eq(name).mean() for name in fit.model.categories.names])
        for own in (tastes.filter(pl.col("age") < 30), tastes.filter(pl.col("age") > 64))
    )
    tables = [
        for_newcomer(fit.model, "new", {"age": age}).table().sort("category") for age in (20, 70)
    ]
    assert np.corrcoef(tables[0]["lift"] - tables[1]["lift"], young - old)[0, 1] > 0.7
    assert tables[0]["interest"].sum() == pytest.approx(1, abs=1e-4)


def test_misspelt_names_in_a_query(fit):
    with pytest.raises(UnknownNameError, match=r"'Cofee'.*'Coffee'"):
        fit.model.query("preference", {"category": "Cofee"})
    with pytest.raises(UnknownNameError, match=r"'categry'.*'category'"):
        fit.model.query("preference", {"categry": "Coffee"})


def test_stages_through_folders_on_other_threads_give_the_same_tables(fit, tmp_path, monkeypatch):
    def stored(result):
        folder = tmp_path / type(result).__name__
        result.save(folder)
        return type(result).load(folder)

    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    settings = NetworkSettings()
    imputation = stored(preference.impute(fit.dataset, fit.bmf, None, fit.als, settings))
    structure = stored(preference.learn_edges(imputation.training, settings))
    candidates = stored(preference.insert_preference(imputation.training, structure, settings))
    fitted = stored(preference.fit_candidates(imputation.training, candidates))
    model = stored(preference.infer(imputation, fitted, settings))
    assert_frame_equal(model.table(), fit.model.table(), check_exact=True)
    (tmp_path / "network.bif").write_text(to_bif(model.network))
    assert "preference" in pyagrum.loadBN(str(tmp_path / "network.bif")).names()


def test_erasing_a_user_from_every_table_leaves_the_others_as_they_were(fit, tmp_path):
    fit.model.save(tmp_path)
    erased = fit.model.users.ids[3]
    for path in tmp_path.glob("*.parquet"):
        if "user_id" in (table := pl.read_parquet(path)).columns:
            table.remove(user_id=erased).write_parquet(path)
    assert_frame_equal(
        PreferenceModel.load(tmp_path).table(), fit.model.table().remove(user_id=erased)
    )
