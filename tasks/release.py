"""From a night's results to a version that is promoted, or is not."""

from pathlib import Path
from typing import Any, NamedTuple

from prefect.exceptions import PrefectHTTPStatusError
from prefect.runtime import flow_run

from penchant.bayesnet import to_bif
from penchant.errors import StoreError
from penchant.evaluation.gate import judge
from penchant.evaluation.soundness import faults
from penchant.evaluation.tuning import TUNING, Tuning
from penchant.intake.validation import QUALITY
from penchant.lake import pointer
from penchant.lake.files import read_json, read_table, scan_table, write_json
from penchant.lake.versions import Version
from penchant.operations import publishing, records
from penchant.operations.plan import Checks, Outcome, Plan
from penchant.operations.retention import prune
from penchant.preference import PreferenceModel
from penchant.schemas.outputs import OUTPUTS
from penchant.schemas.settings import Settings
from penchant.serving.rules import eligible_items
from penchant.serving.trend import Sales
from penchant.tasks import artifacts
from penchant.tasks.evaluation import EVALUATED_LISTS, METRICS
from penchant.tasks.models import Fitted
from penchant.tasks.stage import journal, load_dataset, log, stage


class Verdict(NamedTuple):
    metrics: dict[str, Any]
    checks: Checks


class Draft(NamedTuple):
    folder: Path
    manifest: dict[str, Any]


@stage("gate", percent_done=93)
def gate(
    outputs: Path,
    models: Fitted,
    evaluation: Path,
    measured: dict[str, Any],
    plan: Plan,
    settings: Settings,
) -> Verdict:
    dataset = load_dataset(models.dataset)
    tables = {name: scan_table(outputs / f"{name}.parquet") for name in OUTPUTS}
    eligible = eligible_items(dataset, Sales.of(dataset), settings.lists)
    unsound = list(
        faults(tables, dataset, eligible, read_table(evaluation / EVALUATED_LISTS), settings)
    )
    metrics = records.night_metrics(read_json(evaluation / METRICS) | measured, plan)
    return Verdict(
        metrics, [each.model_dump() for each in judge(unsound, metrics, settings, plan.is_first)]
    )


@stage("report", percent_done=98)
def report(
    outputs: Path, models: Fitted, tuning: Tuning, verdict: Verdict, plan: Plan, settings: Settings
) -> Draft:
    from penchant.report import write_report

    parts = {
        name: path for name, path in models._asdict().items() if path and name != "preferences"
    }
    parts |= {path.name: path for path in (*outputs.iterdir(), plan.clean / QUALITY)}
    folder = publishing.draft(plan.lake, plan.version, parts)
    preferences = PreferenceModel.load(models.preferences).calibrated(tuning.calibration)
    (folder / "preferences").mkdir()
    preferences.save(folder / "preferences")
    (folder / "network.bif").write_text(to_bif(preferences.network), encoding="utf-8")
    write_json(tuning, folder / TUNING)
    write_json(verdict.metrics, folder / METRICS)
    manifest = records.manifest(
        plan, verdict.checks, verdict.metrics, load_dataset(models.dataset), settings
    )
    manifest |= {"timings": dict(journal().seconds), "stages": sorted(journal().folders)}
    write_report(folder, manifest)
    return Draft(folder, manifest)


@stage("publish", percent_done=100)
def publish(made: Draft | Version, plan: Plan, settings: Settings) -> Outcome:
    """Put a new version in place, or decide afresh on one that an earlier run made."""
    version = publishing.put_in_place(plan.lake, *made) if isinstance(made, Draft) else made
    decision = plan.decide(version.name, version.manifest["gate"])
    publishing.show_clean_tables(plan.lake, plan.clean)
    if decision.fate == "promoted":
        pointer.promote(plan.lake, version.name, decision.sentence, f"flow run {flow_run.name}")
    outcome = Outcome(version, decision, plan.current)
    try:
        prune(plan.lake, settings.retention, version.name, journal().folders)
        artifacts.results(outcome)
    except (OSError, StoreError, PrefectHTTPStatusError) as error:
        # The pointer has moved, so the night has not failed.
        log.warning("The version is in place, but tidying up after it failed: %s", error)
    return outcome
