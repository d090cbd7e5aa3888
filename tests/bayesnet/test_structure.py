import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

from benchmarks import networks
from penchant.bayesnet import (
    Graph,
    Records,
    insert_latent,
    learn_structure,
    semi_cliques,
    triangles,
)
from penchant.bayesnet.dependence import dependences
from penchant.errors import InputError, UnknownNameError

DIAMOND = [("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")]


@pytest.fixture(scope="module")
def diamond():
    stream = np.random.default_rng(0)
    a, noise = stream.random((2, 5000)) < 0.5
    b, c = a ^ (stream.random((2, 5000)) < 0.2)
    d = b.astype(int) + c + (stream.random(5000) < 0.3)
    return pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "noise": noise})


def test_a_planted_graph_is_recovered_from_polars_and_pandas(diamond):
    assert learn_structure(diamond).edges == DIAMOND
    assert learn_structure(diamond.to_pandas().astype("category")).edges == DIAMOND
    assert learn_structure(diamond.reverse()).edges == DIAMOND


def test_edges_point_along_the_order(diamond):
    assert learn_structure(diamond, order=["b", "a"]).edges == [("b", "a")]
    assert learn_structure(diamond, order=[]).edges == []


def test_a_weight_stands_for_repeated_rows(diamond):
    counted = diamond.group_by(pl.all()).len()
    assert learn_structure(counted, weights="len").edges == DIAMOND
    assert learn_structure(counted.drop("len"), weights=counted["len"] / 5000).edges == []


def test_missing_values_are_not_a_state(diamond):
    gaps = np.random.default_rng(1).random(5000) < 0.3
    holed = diamond.with_columns(pl.when(~pl.Series(gaps)).then(pl.col("b", "noise")))
    assert learn_structure(holed).edges == DIAMOND


def test_a_threshold_is_in_bits():
    copies = pl.DataFrame({"x": [0, 1], "y": [0, 1]})
    assert learn_structure(copies, threshold=0.99).edges == [("x", "y")]
    assert learn_structure(copies, threshold=1.01).edges == []


def test_no_table_passes_the_limit_on_cells(diamond):
    assert len(learn_structure(diamond, most_cells=8).parents["d"]) == 1


def test_the_statistic_is_the_g_test_summed_over_strata(diamond):
    strata = [
        chi2_contingency(
            part.pivot("d", index="a", values="c", aggregate_function="len").drop("a").to_numpy(),
            correction=False,
            lambda_="log-likelihood",
        )
        for part in diamond.partition_by("b")
    ]
    found = dependences(Records.of(diamond), "d", ["a"], ["b"])["a"]
    assert found.statistic == pytest.approx(sum(each.statistic for each in strata))
    assert found.freedom == sum(each.dof for each in strata)


def test_tied_scores_give_one_graph_under_two_hash_seeds():
    script = (
        "from penchant.bayesnet import learn_structure;"
        "print(learn_structure({name: ['x', 'y'] * 50 for name in 'pqrs'}).edges)"
    )
    graphs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        )
        for seed in "12"
    }
    assert graphs == {"[('p', 'q'), ('p', 'r'), ('p', 's')]\n"}


def test_alarm_has_at_most_two_wrong_edges(real_data):
    alarm, _ = networks.load("alarm")
    learned = learn_structure(networks.sample(alarm, 100_000, seed=0))
    assert len(set(learned.edges) ^ set(alarm.graph.edges)) <= 2


@pytest.mark.parametrize(
    "frame", [{"x": [1], "y": [2]}, {"x": [None, None], "y": [1, 2]}, {"x": [], "y": []}]
)
def test_degenerate_frames_have_no_edges(frame):
    assert learn_structure(frame).edges == []


def test_bad_arguments_are_named(diamond):
    with pytest.raises(UnknownNameError, match=r"'nois'.*'noise'"):
        learn_structure(diamond, order=["a", "nois"])
    with pytest.raises(InputError, match="twice"):
        learn_structure(diamond, order=["a", "a"])
    with pytest.raises(InputError, match="Weights"):
        learn_structure(diamond, weights=[1, 2])
    with pytest.raises(InputError, match=r"'id' has over"):
        learn_structure({"id": np.arange(20_000)})
    with pytest.raises(InputError, match="cycle"):
        Graph(["a", "b"], [("a", "b"), ("b", "a")])


def test_the_papers_four_nodes_are_one_semi_clique_with_one_latent():
    nodes = ["X1", "X2", "X3", "X4"]
    edges = [("X1", "X3"), ("X1", "X4"), ("X2", "X3"), ("X2", "X4"), ("X3", "X4")]
    graph = Graph(nodes, edges)
    assert triangles(graph) == [["X1", "X3", "X4"], ["X2", "X3", "X4"]]
    assert semi_cliques(graph) == [nodes]
    assert insert_latent(graph, nodes, "L").edges == [
        ("X1", "L"),
        ("X2", "L"),
        ("L", "X3"),
        ("L", "X4"),
    ]


def test_a_node_with_one_edge_stays_outside_the_semi_clique():
    graph = Graph(list("abcd"), [("a", "b"), ("a", "c"), ("b", "c"), ("c", "d")])
    assert semi_cliques(graph) == [list("abc")]
    assert ("c", "d") in insert_latent(graph, list("abc"), "L").edges
