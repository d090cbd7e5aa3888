"""The network's tables by EM, with the latent held to its meaning."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field

from penchant.bayesnet import MISSING, Fit, Graph, Network, Records, fit_tables, log_likelihood
from penchant.preference.design import Candidates
from penchant.preference.stored import Stored
from penchant.preference.training import Training
from penchant.preference.variables import NO, PREFERENCE, YES, Layout

# The outcome's table has a prior of this many times the records' weight, in which the outcome
# and the latent disagree this seldom. Without it the latent drifts to whatever else is similar.
ANCHOR_WEIGHT = 10.0
ANCHOR_DISAGREEMENT = 0.005
# Each context starts with this many imagined records, at the overall rate of liking.
CONTEXT_SMOOTHING = 20.0
TOLERANCE = 1e-5


class Diagnostics(Stored):
    """How the network came about, for the report."""

    edges_before: list[tuple[str, str]]
    edges: list[tuple[str, str]]
    semi_cliques: list[list[str]]
    note: str
    held_out_likelihoods: list[float]
    """For each candidate, per record; empty where there was only one."""
    objectives: list[float]
    """EM's log-posterior per record, at each iteration."""
    liking_given_outcome: dict[str, float] = Field(default_factory=dict)
    """P(preference = yes) given each rating, or each share of purchases."""
    left_out: dict[str, str]
    distinct_evidence: int = 0
    r_hat: float = 1.0
    """This and the next two are the largest over the distinct evidence."""
    monte_carlo_error: float = 0.0
    gap_to_exact: float | None = None
    """None where the network is too dense for exact inference."""
    exact_answers: int = 0
    """How many of the sampler's answers strayed so far that the exact one was used."""


@dataclass(frozen=True)
class Fitted:
    network: Network
    diagnostics: Diagnostics

    def save(self, folder: Path) -> None:
        self.diagnostics.save(folder)
        self.network.save(folder / "network.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Network.load(folder / "network.json"), Diagnostics.load(folder))


def fit_candidates(training: Training, candidates: Candidates) -> Fitted:
    """Pick the candidate that best explains the held-out records, and fit it on all of them."""
    layout, graphs, held_out = training.layout, candidates.graphs, training.held_out
    likelihoods = [
        log_likelihood(_fit(graph, training.records, layout).network, held_out)
        / held_out.weights.sum()
        for graph in (graphs if len(graphs) > 1 and len(held_out) else ())
    ]
    graph = graphs[int(np.argmax(likelihoods)) if likelihoods else 0]
    fit = _fit(graph, training.everything, layout)
    diagnostics = Diagnostics(
        edges_before=candidates.learned.edges,
        edges=graph.edges,
        semi_cliques=candidates.semi_cliques,
        note=candidates.note,
        held_out_likelihoods=likelihoods,
        objectives=fit.objectives,
        left_out=layout.left_out,
    )
    return Fitted(_oriented(fit.network, layout), diagnostics)


def _fit(graph: Graph, records: Records, layout: Layout) -> Fit:
    """Start from the tables that hold if preference is just what the outcome says."""
    outcome, liking = layout.outcomes[0].name, np.array(layout.liking)
    codes = records.codes[outcome]
    known = codes != MISSING
    frequency = np.bincount(codes[known], records.weights[known], len(liking)) + 1
    agreement = np.where([~liking, liking], 1 - ANCHOR_DISAGREEMENT, ANCHOR_DISAGREEMENT)
    joint = agreement * frequency / frequency.sum()
    prior = {
        outcome: ANCHOR_WEIGHT * max(records.weights.sum(), CONTEXT_SMOOTHING) * joint,
        PREFERENCE: CONTEXT_SMOOTHING * joint.sum(axis=1),
    }
    stated = np.where(known, liking[codes], MISSING).astype(np.int16)
    filled = replace(records, states=layout.states, codes=records.codes | {PREFERENCE: stated})
    start = Network.uniform(graph, layout.states)
    start = fit_tables(start, filled.take(known), prior=prior, iterations=1).network
    return fit_tables(start, records, prior=prior, tolerance=TOLERANCE)


def _oriented(network: Network, layout: Layout) -> Network:
    liked = network.tables[layout.outcomes[0].name][:, layout.liking].sum(axis=1)
    is_upside_down = liked[YES] < liked[NO] - 1e-9
    return network.with_states_reversed(PREFERENCE) if is_upside_down else network
