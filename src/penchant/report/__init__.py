"""The HTML report of a version."""

import html
from pathlib import Path
from typing import Any


def write_report(folder: Path, manifest: dict[str, Any]) -> None:
    (folder / "report.html").write_text(f"<p>{html.escape(manifest['decision'])}</p>")


def network_picture(folder: Path) -> bytes:
    return b""
