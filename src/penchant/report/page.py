"""From a version's folder to one HTML file that needs nothing else."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from penchant.dataset import ITEM, Dataset
from penchant.evaluation.tuning import TUNING
from penchant.lake.files import read_json
from penchant.models.aspects import AspectModel
from penchant.preference.fitting import Fitted
from penchant.preference.variables import Layout
from penchant.report import charts, customers, words
from penchant.report.cpts import grids
from penchant.report.diagram import Diagram
from penchant.report.figures import as_svg, rendered, styled
from penchant.report.verdict import FORECASTS, Verdict, gap_by_chance
from penchant.schemas.columns import RATING
from penchant.schemas.quality import Quality
from penchant.serving.segments import segment_table

FILTERS = ("compared", "counted", "day", "listed", "model", "number", "percent")
LONGEST_TEXT = 700
PICTURE_DPI = 130


def write_report(folder: Path, manifest: dict[str, Any]) -> None:
    """Write report.html. The same folder and manifest give the same bytes."""
    metrics = read_json(folder / "metrics.json")
    quality = Quality(**read_json(folder / "quality.json"))
    dataset = Dataset.load(folder / "dataset", [ITEM, RATING])
    aspects = AspectModel.load(folder / "aspects")
    fitted, layout = _network(folder)
    template = _templates().get_template("report.html")
    page = template.render(
        manifest=manifest,
        metrics=metrics,
        quality=quality,
        tuning=read_json(folder / TUNING),
        scale=dataset.scale,
        verdict=Verdict(manifest, metrics, quality, fitted.diagnostics),
        diagnostics=fitted.diagnostics,
        diagram=as_svg(Diagram(fitted.diagnostics, layout).draw),
        grids=grids(fitted.network, layout),
        tastes=customers.tastes(folder),
        aspects=aspects,
        segments=segment_table(dataset, aspects).to_dicts(),
        customers=customers.sample_customers(folder, dataset),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def network_picture(folder: Path) -> bytes:
    """The network with its latent preference, as a PNG."""
    fitted, layout = _network(folder)
    with styled():
        axes = Diagram(fitted.diagnostics, layout).draw(with_latent=True)
        return rendered(axes, format="png", dpi=PICTURE_DPI)


def _network(folder: Path) -> tuple[Fitted, Layout]:
    """Without the preference model's row for every user."""
    return Fitted.load(folder / "preferences"), Layout.load(folder / "preferences")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("penchant.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_bounded,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(words, name) for name in FILTERS}
    templates.tests["known"] = words.is_known
    templates.globals |= {"charts": charts, "FORECASTS": FORECASTS, "gap_by_chance": gap_by_chance}
    return templates


def _bounded(value: object) -> object:
    """No text from the data, however long, can swell the page."""
    if isinstance(value, str) and not isinstance(value, Markup) and len(value) > LONGEST_TEXT:
        return value[:LONGEST_TEXT] + "…"
    return value
