"""Variable elimination, planned once in Python and run for each record in a kernel.

A step multiplies the factors that hold one variable, and sums it out into a message for a later
step. Walking the steps backwards then gives expected counts (EM) or a joint draw (Gibbs).
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from penchant.bayesnet.network import MOST_CELLS, Network
from penchant.compute import kernel
from penchant.errors import InputError

# The columns of `Plan.steps` and `Plan.inputs`.
VARIABLE, STATES, ROWS, FIRST_INPUT, END_INPUT, PRODUCT, MESSAGE, IS_LAST = range(8)
FIRST_CELL, FIRST_TERM, END_TERM, SOURCE = range(4)
NO_STEP = -1


class TooDenseError(InputError):
    """Exact inference would need a table beyond the limit."""


class Plan(NamedTuple):
    """Positions refer to a workspace: the network's tables, then products and messages."""

    steps: np.ndarray
    """A step's product has a row for each cell of its message, and a column for each state."""
    inputs: np.ndarray
    """The factors of each step: tables, and messages from a `SOURCE` step."""
    cells: np.ndarray
    """For each input, the position that each cell of the product reads."""
    terms: np.ndarray
    """(variable, stride) pairs, by which the variables outside the block shift those positions."""
    blocks: np.ndarray
    """Where each block's steps begin, and the last one's end."""
    size: int

    def workspace(self, tables: np.ndarray) -> np.ndarray:
        return np.concatenate([tables, np.zeros(self.size - len(tables))])


class _Factor(NamedTuple):
    scope: list[str]
    start: int
    source: int


def plan_elimination(
    network: Network,
    nodes: Sequence[str],
    blocks: Sequence[Collection[str]],
    last: Collection[str] = (),
) -> Plan:
    """Steps that eliminate each block from the tables of `nodes`, given all other variables."""
    planner = _Planner(network)
    tables = [_Factor(network.graph.family(node), network.offsets[node], NO_STEP) for node in nodes]
    starts = [0]
    for block in blocks:
        factors = [each for each in tables if any(name in block for name in each.scope)]
        for variable, rest in planner.order(factors, block, last):
            used = [each for each in factors if variable in each.scope]
            factors = [each for each in factors if variable not in each.scope]
            factors.append(planner.add_step(variable, rest, used))
        starts.append(len(planner.steps))
    return Plan(
        np.array(planner.steps, np.int64).reshape(-1, 8),
        np.array(planner.inputs, np.int64).reshape(-1, 4),
        np.concatenate([np.empty(0, np.uint32), *planner.cells]),
        np.array(planner.terms, np.int64).reshape(-1, 2),
        np.array(starts, np.int64),
        planner.size,
    )


class _Planner:
    def __init__(self, network: Network) -> None:
        self.place = {node: position for position, node in enumerate(network.nodes)}
        self.sizes = {node: len(states) for node, states in network.states.items()}
        self.steps: list[tuple[int, ...]] = []
        self.inputs: list[tuple[int, ...]] = []
        self.terms: list[tuple[int, int]] = []
        self.cells: list[np.ndarray] = []
        self.cell_count = 0
        self.size = len(network.flat)

    def order(
        self, factors: list[_Factor], block: Collection[str], last: Collection[str]
    ) -> Iterator[tuple[str, list[str]]]:
        """Each variable with those its message is over, smallest product first."""
        linked: dict[str, set[str]] = {
            name: set() for name in sorted(block, key=self.place.__getitem__)
        }
        for factor in factors:
            inside = [name for name in factor.scope if name in linked]
            for name in inside:
                linked[name].update(inside)
        while linked:
            variable = min(linked, key=lambda name: (name in last, self.count(linked[name])))
            rest = linked.pop(variable) - {variable}
            for name in rest:
                linked[name] = (linked[name] | rest) - {variable}
            yield variable, sorted(rest, key=self.place.__getitem__)

    def count(self, names: Collection[str]) -> int:
        return math.prod(self.sizes[name] for name in names)

    def add_step(self, variable: str, rest: list[str], factors: list[_Factor]) -> _Factor:
        """Return the step's message."""
        scope, rows = [*rest, variable], self.count(rest)
        if self.count(scope) > MOST_CELLS:
            raise TooDenseError(
                f"Summing out {variable!r} needs a table of {self.count(scope):,} cells, "
                f"over the limit of {MOST_CELLS:,}."
            )
        grid = np.indices([self.sizes[name] for name in scope]).reshape(len(scope), -1)
        first = len(self.inputs)
        for factor in factors:
            strides = {
                name: self.count(factor.scope[axis + 1 :]) for axis, name in enumerate(factor.scope)
            }
            inside = np.array([strides.pop(name, 0) for name in scope])
            first_term = len(self.terms)
            self.terms += [(self.place[name], stride) for name, stride in strides.items()]
            self.inputs.append((self.cell_count, first_term, len(self.terms), factor.source))
            self.cells.append((factor.start + inside @ grid).astype(np.uint32))
            self.cell_count += grid.shape[1]
        product, message = self.size, self.size + grid.shape[1]
        self.size = message + rows
        own = self.place[variable], self.sizes[variable], rows
        self.steps.append((*own, first, len(self.inputs), product, message, not rest))
        return _Factor(rest, message, len(self.steps) - 1)


@kernel
def shift(inputs: np.ndarray, terms: np.ndarray, factor: int, state: np.ndarray) -> int:
    total = 0
    for term in range(inputs[factor, FIRST_TERM], inputs[factor, END_TERM]):
        total += state[terms[term, 0]] * terms[term, 1]
    return total


@kernel
def eliminate(
    plan: Plan, block: int, state: np.ndarray, evidence: np.ndarray, work: np.ndarray
) -> float:
    """Run a block's steps, and return the probability that its tables give the rest.

    Variables outside the block are read from `state`; those inside are held to any `evidence`.
    """
    steps, inputs, cells, terms = plan.steps, plan.inputs, plan.cells, plan.terms
    probability = 1.0
    for step in range(plan.blocks[block], plan.blocks[block + 1]):
        states, rows, product = steps[step, STATES], steps[step, ROWS], steps[step, PRODUCT]
        for cell in range(rows * states):
            work[product + cell] = 1.0
        for factor in range(steps[step, FIRST_INPUT], steps[step, END_INPUT]):
            first, moved = inputs[factor, FIRST_CELL], shift(inputs, terms, factor, state)
            for cell in range(rows * states):
                work[product + cell] *= work[moved + cells[first + cell]]
        known = evidence[steps[step, VARIABLE]]
        for row in range(rows):
            total = 0.0
            for value in range(states):
                if known >= 0 and value != known:
                    work[product + row * states + value] = 0.0
                total += work[product + row * states + value]
            work[steps[step, MESSAGE] + row] = total
        if steps[step, IS_LAST]:
            probability *= work[steps[step, MESSAGE]]
    return probability


@kernel
def propagate(
    plan: Plan, codes: np.ndarray, weights: np.ndarray, work: np.ndarray, final: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The expected count of each position, and each record's probability, in the last block.

    Row n of `final`, if it has columns, takes the last step's product for record n.
    """
    steps, inputs, cells, terms = plan.steps, plan.inputs, plan.cells, plan.terms
    counts, probabilities = np.zeros(len(work)), np.zeros(len(codes))
    for record in range(len(codes)):
        state = codes[record]
        probabilities[record] = eliminate(plan, len(plan.blocks) - 2, state, state, work)
        for value in range(final.shape[1]):
            final[record, value] = work[steps[-1, PRODUCT] + value]
        if weights[record] == 0 or probabilities[record] == 0:
            continue
        for step in range(len(steps) - 1, -1, -1):
            states, rows, product = steps[step, STATES], steps[step, ROWS], steps[step, PRODUCT]
            for row in range(rows):
                message = steps[step, MESSAGE] + row
                mass = weights[record] if steps[step, IS_LAST] else counts[message]
                scale = mass / work[message] if mass > 0 else 0.0
                counts[message] = 0.0
                for value in range(states):
                    work[product + row * states + value] *= scale
            for factor in range(steps[step, FIRST_INPUT], steps[step, END_INPUT]):
                first, moved = inputs[factor, FIRST_CELL], shift(inputs, terms, factor, state)
                for cell in range(rows * states):
                    counts[moved + cells[first + cell]] += work[product + cell]
    return counts, probabilities
