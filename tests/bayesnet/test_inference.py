from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pyagrum
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import networks
from penchant.bayesnet import Graph, Network, exact_posterior, gibbs, query, to_bif
from penchant.errors import InputError, UnknownNameError

SEEDS = st.integers(0, 1000)


def some_evidence(network, seed, count=3):
    row = networks.sample(network, 1, seed).row(0, named=True)
    names = np.random.default_rng(seed).choice(network.nodes, count, replace=False)
    return {str(name): row[name] for name in names}


def as_row(evidence):
    return {name: [state] for name, state in evidence.items()}


@pytest.fixture(scope="module")
def gate():
    """`either` is true just when one of two rare causes is, and `sign` is a noisy view of it."""
    edges = [("one", "either"), ("other", "either"), ("either", "sign")]
    graph = Graph(["one", "other", "either", "sign"], edges)
    tables = {
        "one": np.array([0.99, 0.01]),
        "other": np.array([0.95, 0.05]),
        "either": np.eye(2)[np.array([[0, 1], [1, 1]])],
        "sign": np.array([[0.95, 0.05], [0.02, 0.98]]),
    }
    return Network(graph, {node: ["no", "yes"] for node in tables}, tables)


@given(SEEDS)
def test_elimination_agrees_with_pyagrum(seed):
    network = networks.random_network(9, seed)
    evidence = some_evidence(network, seed)
    for target, expected in networks.exact_marginals(
        networks.to_pyagrum(network), evidence
    ).items():
        assert exact_posterior(network, target, as_row(evidence))[0] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("concentration", [0.2, 3])
def test_gibbs_is_within_its_stated_error_of_pyagrum(seed, concentration):
    network = networks.random_network(16, seed, concentration)
    evidence = some_evidence(network, seed)
    expected = networks.exact_marginals(networks.to_pyagrum(network), evidence)
    found = gibbs(network, list(expected), as_row(evidence), sweeps=1000, chains=16, seed=seed)
    for target, estimate in found.items():
        gap = np.abs(estimate.probabilities[0] - expected[target]).max()
        assert gap < min(5 * estimate.error[0] + 1e-3, 0.02)
        assert estimate.r_hat[0] < 1.1


def test_a_batch_of_evidence_with_gaps_is_answered_row_by_row(monkeypatch):
    network = networks.random_network(8, seed=1, concentration=2)
    rows = networks.sample(network, 200, seed=2).select("n0", "n4", "n5", "n7")
    gaps = np.random.default_rng(0).random(rows.shape) < 0.4
    rows = rows.select(
        each.set(pl.Series(gap), None) for each, gap in zip(rows, gaps.T, strict=True)
    )
    exact = exact_posterior(network, "n4", rows)
    for row in range(0, 200, 20):
        assert exact[row] == pytest.approx(exact_posterior(network, "n4", rows[row])[0])
    estimates = []
    for threads in "12":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        estimates.append(gibbs(network, ["n4"], rows, sweeps=2000)["n4"].probabilities)
    assert np.array_equal(*estimates)
    assert np.abs(estimates[0] - exact).max() < 0.01


@pytest.mark.parametrize("evidence", [{}, {"sign": ["yes"]}, {"either": ["yes"]}])
def test_gibbs_crosses_a_deterministic_node(gate, evidence):
    for target, estimate in gibbs(gate, gate.nodes, evidence, sweeps=5000).items():
        assert np.abs(estimate.probabilities - exact_posterior(gate, target, evidence)).max() < 0.01


def test_chains_that_cannot_mix_are_noticed_and_the_exact_answer_is_used():
    names = [f"copy{position}" for position in range(40)]
    chain = Network.uniform(Graph(names, list(pairwise(names))), dict.fromkeys(names, "ab"))
    tables = dict.fromkeys(names, np.eye(2)) | {"copy0": np.array([0.3, 0.7])}
    answer = query(replace(chain, tables=tables), "copy39")
    assert answer.method == "exact"
    assert answer.probabilities == pytest.approx({"a": 0.3, "b": 0.7})


@pytest.mark.parametrize("name", ["asia", "alarm", "insurance"])
def test_gibbs_agrees_with_pyagrum_on_the_classic_networks(real_data, name):
    network, theirs = networks.load(name)
    evidence = some_evidence(network, seed=0)
    expected = networks.exact_marginals(theirs, evidence)
    for target, estimate in gibbs(network, list(expected), as_row(evidence)).items():
        assert np.abs(estimate.probabilities[0] - expected[target]).max() < 0.01


@pytest.mark.parametrize(
    "evidence", [{"one": "yes", "either": "no"}, {"one": "no", "other": "no", "either": "yes"}]
)
def test_impossible_evidence_is_named(gate, evidence):
    with pytest.raises(InputError, match=r"either=.* is impossible"):
        query(gate, "sign", evidence)
    with pytest.raises(InputError, match=r"either=.* is impossible"):
        gibbs(gate, ["sign"], as_row(evidence))


@pytest.mark.parametrize(
    ("target", "evidence", "message"),
    [
        ("sing", {}, "'sing'.*'sign'"),
        ("sign", {"on": "yes"}, "'on'.*'one'"),
        ("sign", {"one": "yess"}, "one 'yess'.*'yes'"),
    ],
)
def test_a_misspelt_name_is_answered_with_the_nearest(gate, target, evidence, message):
    with pytest.raises(UnknownNameError, match=message):
        query(gate, target, evidence)


def test_a_network_is_saved_exactly(tmp_path):
    network = networks.random_network(6, seed=0)
    network.save(tmp_path / "network.json")
    loaded = Network.load(tmp_path / "network.json")
    assert (loaded.graph, loaded.states) == (network.graph, network.states)
    assert np.array_equal(loaded.flat, network.flat)


AWKWARD = ["Children's", "Children_s", "<script>", "名前", "1.5", "007", "7", "", "table", "*/\n"]


def read_back(network, path):
    path.write_text(to_bif(network), encoding="ascii")
    return pyagrum.loadBN(str(path))


@given(st.lists(st.text(max_size=5) | st.sampled_from(AWKWARD), min_size=3, unique=True))
def test_pyagrum_reads_the_bif_whatever_the_text(tmp_path_factory, texts):
    first, second, third = nodes = texts[:3]
    graph = Graph(nodes, [(first, third), (second, third)])
    network = Network.random(graph, {first: AWKWARD, second: texts, third: ["1", "2"]})
    theirs = read_back(network, tmp_path_factory.getbasetemp() / "network.bif")
    table = theirs.cpt(2).reorganize([theirs.variable(node).name() for node in (2, 1, 0)])
    assert table.toarray() == pytest.approx(network.tables[third], abs=1e-6)


def test_pyagrum_reads_a_variable_that_has_one_state(tmp_path):
    graph = Graph(["only", "child"], [("only", "child")])
    network = Network.random(graph, {"only": ["all"], "child": ["a", "b"]})
    theirs = read_back(network, tmp_path / "network.bif")
    assert networks.exact_marginals(theirs, {})["child"] == pytest.approx(
        network.tables["child"][0]
    )
