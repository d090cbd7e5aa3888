"""What a benchmark yields, and how it is printed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """One row of the summary table."""

    what: str
    ours: str
    peer: str = ""
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Table:
    """An experiment's own table, printed after the summary."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
        return f"### {self.title}\n\n{body}\n"


def summary(results: Iterable[Result]) -> Table:
    verdict = {True: "met", False: "**missed**", None: ""}
    rows = [(each.what, each.ours, each.peer, each.target, verdict[each.met]) for each in results]
    return Table("Summary", ("What", "Penchant", "Beside it", "Target", ""), rows)
