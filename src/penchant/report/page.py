"""From a version's folder to one HTML file that needs nothing else."""

import io
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from penchant.dataset import Dataset
from penchant.evaluation.tuning import TUNING
from penchant.lake.files import read_json
from penchant.models.aspects import AspectModel
from penchant.preference.fitting import Fitted
from penchant.preference.variables import Layout
from penchant.report import charts, customers, words
from penchant.report.cpts import grids
from penchant.report.diagram import Diagram
from penchant.report.figures import as_svg, styled
from penchant.report.verdict import FORECASTS, Verdict
from penchant.schemas.quality import Quality
from penchant.serving.segments import segment_table

LONGEST_TEXT = 700
PICTURE_DPI = 130


def write_report(folder: Path, manifest: dict[str, Any]) -> None:
    """Write report.html. The same folder and manifest give the same bytes."""
    metrics = read_json(folder / "metrics.json")
    quality = Quality(**read_json(folder / "quality.json"))
    dataset, aspects = Dataset.load(folder / "dataset"), AspectModel.load(folder / "aspects")
    fitted, diagram = _network(folder)
    page = (
        _templates()
        .get_template("report.html")
        .render(
            manifest=manifest,
            metrics=metrics,
            quality=quality,
            tuning=read_json(folder / TUNING),
            verdict=Verdict(manifest, metrics, quality, fitted.diagnostics),
            diagnostics=fitted.diagnostics,
            diagram=as_svg(diagram.draw),
            grids=grids(fitted.network),
            tastes=customers.tastes(folder),
            customers=customers.sample_customers(folder, dataset),
            scale=dataset.scale,
            segments=segment_table(dataset, aspects).to_dicts(),
            aspects=aspects,
        )
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def network_picture(folder: Path) -> bytes:
    """The network with its latent preference, as a PNG."""
    picture = io.BytesIO()
    with styled():
        figure = _network(folder)[1].draw(with_latent=True).get_figure(root=True)
        assert figure
        figure.savefig(picture, format="png", dpi=PICTURE_DPI)
    return picture.getvalue()


def _network(folder: Path) -> tuple[Fitted, Diagram]:
    fitted, layout = Fitted.load(folder / "preferences"), Layout.load(folder / "preferences")
    return fitted, Diagram(layout, fitted.diagnostics.edges_before, fitted.diagnostics.edges)


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("penchant.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_bounded,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (words.number, words.percent, words.counted, words.day, words.model, words.compared)
    templates.filters |= {each.__name__: each for each in filters}
    templates.tests["known"] = words.is_known
    templates.globals |= {"charts": charts, "FORECASTS": FORECASTS}
    return templates


def _bounded(value: object) -> object:
    """No text from the data, however long, can swell the page."""
    if isinstance(value, str) and not isinstance(value, Markup) and len(value) > LONGEST_TEXT:
        return value[:LONGEST_TEXT] + "…"
    return value
