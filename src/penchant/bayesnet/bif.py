"""Networks in the Bayesian Interchange Format, which other tools read."""

import json
import re
from collections.abc import Iterable
from itertools import product

from penchant.bayesnet.network import Network

KEYWORDS = {
    "default",
    "discrete",
    "network",
    "probability",
    "property",
    "table",
    "type",
    "variable",
}


def to_bif(network: Network) -> str:
    """BIF has no quoting, so names become identifiers, with the real text in a comment."""
    network = _with_two_states_each(network)
    names = dict(zip(network.nodes, _identifiers(network.nodes, "[A-Za-z]"), strict=True))
    labels = {
        node: _identifiers(states, r"[A-Za-z]|\d{1,9}$") for node, states in network.states.items()
    }
    lines = ["network penchant {", "}"]
    for node, name in names.items():
        lines += [
            f"// {json.dumps({node: network.states[node]})}",
            f"variable {name} {{",
            f"  type discrete [ {len(labels[node])} ] {{ {', '.join(labels[node])} }};",
            "}",
        ]
    for node, name in names.items():
        parents = network.graph.parents[node]
        given = f" | {', '.join(names[each] for each in parents)}" if parents else ""
        lines.append(f"probability ( {name}{given} ) {{")
        rows = network.tables[node].reshape(-1, len(labels[node]))
        for states, row in zip(product(*(labels[each] for each in parents)), rows, strict=True):
            head = f"({', '.join(states)})" if parents else "table"
            lines.append(f"  {head} {', '.join(f'{value:.12f}' for value in row)};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _with_two_states_each(network: Network) -> Network:
    """Readers refuse a variable that has one state, so it gets another that never occurs."""
    states = {
        node: own if len(own) > 1 else [*own, f"not {own[0]}"]
        for node, own in network.states.items()
    }
    padded = Network.uniform(network.graph, states)
    for node, table in network.tables.items():
        padded.tables[node][..., table.shape[-1] :] = 0
        padded.tables[node][tuple(map(slice, table.shape))] = table
    return padded.with_counts(padded.flat)


def _identifiers(texts: Iterable[str], valid_start: str) -> list[str]:
    """Distinct ASCII words that resemble the texts."""
    words: dict[str, None] = {}
    for text in texts:
        word = re.sub(r"[^\0-\x7f]", lambda letter: f"u{ord(letter[0]):04x}", text)
        word = re.sub(r"\W+", "_", word)
        if word in KEYWORDS or not re.match(valid_start, word):
            word = f"x{word}"
        while word in words:
            word = f"x{word}"
        words[word] = None
    return list(words)
