from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import networks
from penchant.bayesnet import Graph, Network, Records, fit_tables, log_likelihood, query
from penchant.errors import InputError


def with_gaps(frame, share, seed):
    gaps = share > np.random.default_rng(seed).random(frame.shape).T
    return frame.select(
        each.set(pl.Series(gap), None) for each, gap in zip(frame, gaps, strict=True)
    )


def dense_step(network, frame, weights):
    """One EM step without smoothing, and the log-likelihood, from the full joint table."""
    worlds = np.array(list(product(*(range(len(each)) for each in network.states.values()))))
    families = {
        node: tuple(worlds[:, network.nodes.index(each)] for each in network.graph.family(node))
        for node in network.nodes
    }
    joint = np.prod([network.tables[node][cells] for node, cells in families.items()], axis=0)
    codes = network.records(frame).matrix(network.nodes)[:, None]
    masses = joint * ((codes == worlds) | (codes < 0)).all(axis=2)
    expected = weights @ (masses / masses.sum(axis=1, keepdims=True))
    tables = {node: np.zeros(table.shape) for node, table in network.tables.items()}
    for node, table in tables.items():
        np.add.at(table, families[node], expected)
        table /= table.sum(axis=-1, keepdims=True)
    return tables, weights @ np.log(masses.sum(axis=1))


@given(st.integers(0, 1000))
def test_a_step_agrees_with_the_full_joint_table(seed):
    truth = networks.random_network(7, seed)
    frame = with_gaps(networks.sample(truth, 150, seed), 0.4, seed).drop("n2")
    weights = np.random.default_rng(seed).random(150)
    start = Network.random(truth.graph, truth.states, seed)
    tables, likelihood = dense_step(start, frame, weights)
    fitted = fit_tables(start, frame, weights=weights, smoothing=0, iterations=1).network
    assert log_likelihood(start, frame, weights) == pytest.approx(likelihood)
    for node, table in tables.items():
        assert fitted.tables[node] == pytest.approx(table)


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_latent_is_recovered_with_a_fifth_of_the_cells_missing(seed):
    graph = Graph(["L", "x", "y", "z"], [("L", child) for child in "xyz"])
    tables = dict.fromkeys("xyz", np.array([[0.85, 0.15], [0.1, 0.9]]))
    tables["L"] = np.array([0.3, 0.7])
    truth = Network(graph, {node: ["0", "1"] for node in graph.nodes}, tables)
    frame = with_gaps(networks.sample(truth, 30_000, seed).drop("L"), 0.2, seed)
    fit = fit_tables(Network.random(graph, truth.states, seed), frame)
    found = fit.network
    if found.tables["L"][0] > 0.5:
        found = found.with_states_reversed("L")
    assert np.abs(found.flat - truth.flat).max() < 0.02
    assert np.diff(fit.objectives).min() > -1e-12


def test_threads_and_row_order_change_nothing(monkeypatch):
    truth = networks.random_network(14, seed=0)
    frame = with_gaps(networks.sample(truth, 3000, seed=0), 0.2, seed=0)
    start, fits = Network.random(truth.graph, truth.states), []
    for threads, rows in ("1", frame), ("2", frame.reverse()):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        fits.append(fit_tables(start, rows, iterations=3).network.flat)
    assert np.array_equal(*fits)


def test_a_valid_state_that_training_never_saw_has_a_finite_answer():
    start = Network.uniform(Graph(["x", "y"], [("x", "y")]), {"x": "ab", "y": ["p", "q", "unseen"]})
    network = fit_tables(start, {"x": list("aab"), "y": list("ppq")}).network
    assert 0 < query(network, "x", {"y": "unseen"}).probabilities["a"] < 1


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"smoothing": -1}, "negative"),
        ({"prior": {"X": np.ones(2)}}, "Nearest: 'x'"),
        ({"weights": [1, 2]}, "their own weights"),
    ],
)
def test_mistakes_are_named(keywords, words):
    start = Network.uniform(Graph(["x"], []), {"x": "ab"})
    with pytest.raises(InputError, match=words):
        fit_tables(start, Records.of({"x": list("ab")}), **keywords)


def test_a_table_beyond_the_limit_is_refused_before_it_is_made():
    graph = Graph(list("abcd"), [(parent, "d") for parent in "abc"])
    with pytest.raises(InputError, match="'d' would have 1,000,000,000,000 cells"):
        Network.uniform(graph, dict.fromkeys("abcd", tuple(map(str, range(1000)))))


def test_records_keep_their_states_gaps_and_weights_on_disk(tmp_path):
    records = Records.of({"stars": [10, 2, None, 2], "word": ["NA", "名", "", "名"]}).distinct()
    records.save(tmp_path / "records.parquet")
    loaded = Records.load(tmp_path / "records.parquet")
    assert loaded.states == {"stars": ["2", "10"], "word": ["", "NA", "名"]}
    assert loaded.to_frame().rows() == [(None, ""), ("2", "名"), ("10", "NA")]
    assert loaded.weights.tolist() == [1, 2, 1]
