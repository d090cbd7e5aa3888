"""What the Prefect UI shows of a run. None of it names a user."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any

from prefect.artifacts import create_image_artifact, create_markdown_artifact

from penchant.operations.comparison import comparison_rows, metric_tables
from penchant.operations.plan import Outcome
from penchant.schemas.cells import cell
from penchant.schemas.quality import Quality


def data_quality(quality: Quality) -> None:
    rows = [{"table": name, "rows": str(counts)} for name, counts in quality.rows.items()]
    checks = [check.model_dump() for check in quality.checks]
    _publish("data-quality", "Data quality", _table(rows), _table(checks))


def results(outcome: Outcome) -> None:
    from penchant.report import network_picture

    version, current = outcome.version, outcome.compared_with
    _publish(
        "gate",
        "The gate's decision",
        _text(outcome.decision.sentence),
        _table(version.manifest["gate"]),
    )
    tables = [f"### {title}\n\n{_table(rows)}" for title, rows in metric_tables(version.metrics)]
    if current and current != version:
        tables.append(
            f"### Beside the current version\n\n{_table(comparison_rows(current, version))}"
        )
    _publish("metrics", "Metrics", *tables, *map(_text, version.manifest["notes"]))
    picture = base64.b64encode(network_picture(version.part())).decode()
    create_image_artifact(f"data:image/png;base64,{picture}", "network", "The preference network")


def _publish(key: str, title: str, *paragraphs: str) -> None:
    create_markdown_artifact("\n\n".join([f"## {title}", *paragraphs]), key, title)


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    if not rows:
        return ""
    header, *body = (
        " | ".join(_text(cell(each)) for each in line)
        for line in (rows[0], *(row.values() for row in rows))
    )
    return "\n".join(f"| {line} |" for line in (header, " | ".join(["---"] * len(rows[0])), *body))


def _text(text: str) -> str:
    """Escaped, so that a shop's titles and file names stay text."""
    return re.sub(r"([\\`*_{}\[\]<>()#!|~&:$@])", r"\\\1", text)
