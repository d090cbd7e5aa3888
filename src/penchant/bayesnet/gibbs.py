"""Posteriors by blocked Gibbs sampling, with their Monte Carlo error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from penchant import compute
from penchant.bayesnet.elimination import (
    END_INPUT,
    FIRST_CELL,
    FIRST_INPUT,
    IS_LAST,
    MESSAGE,
    NO_STEP,
    PRODUCT,
    SOURCE,
    STATES,
    VARIABLE,
    Plan,
    eliminate,
    plan_elimination,
)
from penchant.bayesnet.exact import is_consistent, refuse_impossible
from penchant.bayesnet.network import Network
from penchant.bayesnet.records import MISSING
from penchant.errors import InputError

SWEEPS = 20_000
RIGID_SWING = 0.85
MOST_BLOCK_STATES = 1 << 16
# Each chain is summarised in this many batches, whose spread gives R-hat and the error.
BATCHES = 2
# Chains start anywhere, and burn in on tables with these added, which lead them out of states
# that are impossible.
SOFTENING = (1e-1, 1e-2, 1e-3, 1e-5, 1e-9, 0.0)
ROWS_PER_SHARD = 64
# Knuth's 64-bit linear congruential generator, of which only the high bits are used.
MULTIPLIER, INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


@dataclass(frozen=True)
class Estimate:
    """One target's posterior, with a row for each record of evidence."""

    probabilities: np.ndarray
    error: np.ndarray
    """The largest Monte Carlo standard error among the states."""
    r_hat: np.ndarray
    """Near 1 where the chains agree."""


def gibbs(
    network: Network,
    targets: Sequence[str],
    evidence: Any,
    *,
    sweeps: int = SWEEPS,
    chains: int = 4,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Sample once for each distinct record of a frame of evidence, with null where unknown."""
    network.require(targets)
    if sweeps < 1 or chains < 1:
        raise InputError("Gibbs sampling needs at least one chain and one sweep.")
    records, group = network.evidence(evidence).grouped()
    slots = [(network.nodes.index(each), len(network.states[each])) for each in targets]
    watched = np.array([(place, state) for place, count in slots for state in range(count)])
    moments = np.empty((len(records), chains, BATCHES, 2, len(watched)))
    for pattern, (observed, rows) in enumerate(records.patterns()):
        nodes = network.graph.with_ancestors([*targets, *observed])
        free = [node for node in nodes if node not in observed or node in targets]
        blocks = _blocks(network, nodes, free, targets)
        plan = plan_elimination(network, nodes, blocks, targets)
        own, spans = records.take(rows), compute.spans(len(rows), ROWS_PER_SHARD)
        # A lone block gives its last variable the same probabilities in every sweep.
        length = 1 if len(blocks) == len(targets) == 1 else math.ceil(sweeps / BATCHES)
        codes = own.matrix(network.nodes)
        shards = [
            _Chain(codes[span], (seed, pattern, span.start, chain))
            for span in spans
            for chain in range(chains)
        ]
        runs = compute.map(_run, shards, plan, network.flat, watched, length)
        for chain in range(chains):
            moments[rows, chain] = np.concatenate(runs[chain::chains])
        found = ~np.isnan(moments[rows, :, :, 0, 0]).all(axis=(1, 2))
        refuse_impossible(own, found & is_consistent(network, own, observed))
    parts = np.split(moments, np.cumsum([count for _, count in slots]), axis=-1)
    return {name: _summarise(part, group) for name, part in zip(targets, parts, strict=False)}


def _blocks(
    network: Network, nodes: list[str], free: list[str], targets: Sequence[str]
) -> list[set[str]]:
    """Sets of variables to draw together. They may overlap.

    One variable at a time cannot leave a near-deterministic family's current states, so each such
    family is in a block, with as many of the adjoining ones as fit. A single target is drawn last,
    with its parents, which takes their noise out of its estimate.
    """
    rigid = [node for node in nodes if _is_rigid(network.tables[node])]
    rigid.sort(key=lambda node: network.tables[node].min())
    families = [set(network.graph.family(node)).intersection(free) for node in rigid]
    own = set(network.graph.family(targets[0])).intersection(free) if len(targets) == 1 else set()
    blocks: list[set[str]] = []
    for block in [own, *families, *({node} for node in free)]:
        if not block or any(block <= other for other in blocks):
            continue
        while wider := [
            block | family
            for family in families
            if family & block
            and not family <= block
            and math.prod(len(network.states[name]) for name in block | family) <= MOST_BLOCK_STATES
        ]:
            block = min(wider, key=len)
        blocks.append(block)
    return blocks[::-1]


def _is_rigid(table: np.ndarray) -> bool:
    """Whether the parents can rule a state out, or make one all but certain or unlikely."""
    rows = table.reshape(-1, table.shape[-1])
    return len(rows) > 1 and (rows.min() == 0 or np.ptp(rows, axis=0).max() >= RIGID_SWING)


class _Chain(NamedTuple):
    evidence: np.ndarray
    key: tuple[int, ...]


def _run(
    chain: _Chain, plan: Plan, tables: np.ndarray, watched: np.ndarray, length: int
) -> np.ndarray:
    """Records × batches × (mean, mean square) × watched states, for one chain."""
    stream = compute.random_stream(chain.key[0], "gibbs", *chain.key[1:])
    state, variables = chain.evidence.copy(), plan.steps[:, VARIABLE]
    anywhere = stream.integers(plan.steps[:, STATES], size=(len(state), len(variables)))
    state[:, variables] = np.where(state[:, variables] == MISSING, anywhere, state[:, variables])

    def advance(softening: float, sweeps: int) -> np.ndarray:
        work, seed = plan.workspace(tables + softening), stream.integers(2**64, dtype=np.uint64)
        return _sweep(plan, state, chain.evidence, work, watched, sweeps, seed)

    for softening in SOFTENING:
        advance(softening, math.ceil(length / 20))
    return np.stack([advance(0.0, length) for _ in range(BATCHES)], axis=1)


@compute.kernel
def _sweep(
    plan: Plan,
    states: np.ndarray,
    evidence: np.ndarray,
    work: np.ndarray,
    watched: np.ndarray,
    sweeps: int,
    seed: np.uint64,
) -> np.ndarray:
    """Advance `states`, averaging the probabilities that the draws were made with.

    The averages are NaN for a record that was in an impossible state.
    """
    steps = plan.steps
    moments = np.zeros((len(states), 2, len(watched)))
    rows = np.zeros(len(steps), np.int64)
    drawn_from = np.zeros((states.shape[1], 2), np.int64)
    for record in range(len(states)):
        state, known = states[record], evidence[record]
        was_stuck = False
        for _ in range(sweeps):
            for block in range(len(plan.blocks) - 1):
                if eliminate(plan, block, state, known, work) == 0:
                    was_stuck = True
                    continue
                for step in range(plan.blocks[block + 1] - 1, plan.blocks[block] - 1, -1):
                    row = 0 if steps[step, IS_LAST] else rows[step]
                    first = steps[step, PRODUCT] + row * steps[step, STATES]
                    message, variable = steps[step, MESSAGE] + row, steps[step, VARIABLE]
                    seed = seed * MULTIPLIER + INCREMENT
                    left = np.int64(seed >> np.uint64(11)) * 2.0**-53 * work[message]
                    for value in range(steps[step, STATES]):
                        if left >= 0 and work[first + value] > 0:
                            state[variable] = value
                        left -= work[first + value]
                    drawn_from[variable, 0], drawn_from[variable, 1] = first, message
                    cell = row * steps[step, STATES] + state[variable]
                    for factor in range(steps[step, FIRST_INPUT], steps[step, END_INPUT]):
                        source = plan.inputs[factor, SOURCE]
                        if source != NO_STEP:
                            position = plan.cells[plan.inputs[factor, FIRST_CELL] + cell]
                            rows[source] = position - steps[source, MESSAGE]
            for slot in range(len(watched)):
                variable, value = watched[slot, 0], watched[slot, 1]
                chance = work[drawn_from[variable, 0] + value] / work[drawn_from[variable, 1]]
                moments[record, 0, slot] += np.nan if was_stuck else chance / sweeps
                moments[record, 1, slot] += chance * chance / sweeps
    return moments


def _summarise(moments: np.ndarray, group: np.ndarray) -> Estimate:
    """Leave out the batches of a chain that had not yet found a possible state."""
    means, squares = moments[:, :, :, 0], moments[:, :, :, 1]
    batches = (1, 2)
    between = np.nanvar(means, batches)
    within = np.nanmean(squares - means**2, batches).clip(1e-9)
    count = np.isfinite(means).sum(batches)
    error = np.sqrt(between / np.maximum(count - 1, 1))
    r_hat = np.sqrt(1 + between / within)
    return Estimate(np.nanmean(means, batches)[group], error.max(1)[group], r_hat.max(1)[group])
