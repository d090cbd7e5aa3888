"""A graph with a conditional probability table at each node."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from penchant.bayesnet.graph import Graph
from penchant.bayesnet.records import Records, States
from penchant.compute import random_stream
from penchant.dataset.frames import as_frame
from penchant.errors import InputError, UnknownNameError
from penchant.lake.files import read_json, write_json

MOST_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Network:
    graph: Graph
    states: dict[str, list[str]]
    tables: dict[str, np.ndarray]
    """For each node, an axis for each of its parents and a last one for itself."""

    @classmethod
    def uniform(cls, graph: Graph, states: States) -> "Network":
        tables = {}
        for node in graph.nodes:
            shape = [len(states.get(member, ())) for member in graph.family(node)]
            if not 0 < math.prod(shape) <= MOST_CELLS:
                raise InputError(
                    f"The table of {node!r} would have {math.prod(shape):,} cells; "
                    f"it must have from 1 to {MOST_CELLS:,}."
                )
            tables[node] = np.full(shape, 1 / shape[-1])
        return cls(graph, {node: list(states[node]) for node in graph.nodes}, tables)

    @classmethod
    def random(cls, graph: Graph, states: States, seed: int = 0) -> "Network":
        """A start for EM, which cannot tell a hidden variable's states apart from a uniform one."""
        network = cls.uniform(graph, states)
        return network.with_counts(random_stream(seed, "network").uniform(1, 3, len(network.flat)))

    @property
    def nodes(self) -> list[str]:
        return self.graph.nodes

    @cached_property
    def flat(self) -> np.ndarray:
        """All tables end to end, as the kernels read them."""
        return np.concatenate([self.tables[node].ravel() for node in self.nodes], dtype=np.float64)

    @cached_property
    def offsets(self) -> dict[str, int]:
        ends = np.cumsum([self.tables[node].size for node in self.nodes]).tolist()
        return dict(zip(self.nodes, [0, *ends], strict=False))

    def with_counts(self, counts: np.ndarray) -> "Network":
        """The tables that these counts, laid out as `flat`, give. An empty row is uniform."""
        tables = {}
        for node, start in self.offsets.items():
            old = self.tables[node]
            table = counts[start : start + old.size].reshape(old.shape)
            totals = table.sum(axis=-1, keepdims=True)
            uniform = np.full(old.shape, 1 / old.shape[-1])
            tables[node] = np.divide(table, totals, out=uniform, where=totals > 0)
        return replace(self, tables=tables)

    def cells(self, node: str, records: Records) -> np.ndarray:
        """Where in `flat` each record's entry for a fully observed family is."""
        cell = np.zeros(len(records), np.int64)
        for member in self.graph.family(node):
            cell *= len(self.states[member])
            cell += records.codes[member]
        return cell + self.offsets[node]

    def records(self, frame: Any, weights: Any = None) -> Records:
        """The columns of a frame that are nodes, in this network's states."""
        records = Records.of(frame, weights, self.states).select(self.nodes)
        if any(states != self.states[name] for name, states in records.states.items()):
            return Records.of(records.to_frame(), records.weights, self.states)
        return records

    def evidence(self, frame: Any) -> Records:
        """Records where every column must be a node. An empty mapping is one, with no evidence."""
        if isinstance(frame, Mapping) and not frame:
            return Records({}, {}, np.ones(1))
        self.require(frame.states if isinstance(frame, Records) else as_frame(frame).columns)
        return self.records(frame)

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.states:
                raise UnknownNameError.among("variable", name, self.nodes)

    def with_states_reversed(self, node: str) -> "Network":
        """The same distribution, with what a node's states stand for in reverse."""
        tables = dict(self.tables)
        for each in self.nodes:
            if node in (family := self.graph.family(each)):
                tables[each] = np.flip(tables[each], family.index(node))
        return replace(self, tables=tables)

    def save(self, path: Path) -> None:
        tables = {node: table.tolist() for node, table in self.tables.items()}
        write_json({"states": self.states, "edges": self.graph.edges, "tables": tables}, path)

    @classmethod
    def load(cls, path: Path) -> "Network":
        saved = read_json(path)
        graph = Graph(list(saved["states"]), [tuple(edge) for edge in saved["edges"]])
        tables = {node: np.array(table) for node, table in saved["tables"].items()}
        return cls(graph, saved["states"], tables)
