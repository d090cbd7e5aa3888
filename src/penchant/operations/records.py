"""What goes into a version's metrics.json and manifest.json."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from penchant.dataset import Dataset
from penchant.evaluation.assessment import OURS
from penchant.evaluation.gate import RECENT_LIFT
from penchant.lake.versions import Version, readable_versions
from penchant.operations.plan import Checks, Plan
from penchant.schemas.columns import CATEGORY
from penchant.schemas.settings import Settings

LIBRARIES = (
    "penchant",
    "duckdb",
    "great-expectations",
    "numba",
    "numpy",
    "polars",
    "prefect",
    "pyarrow",
    "scipy",
)
NIGHTS_IN_TREND = 365


def night_metrics(measured: dict[str, Any], plan: Plan) -> dict[str, Any]:
    """The measurements, with the data's size and the trend that they continue."""
    profile, current = plan.quality.profile, plan.current
    data = {
        "events": profile.events,
        "users": profile.users,
        "items": profile.items,
        "ratings": profile.rated,
    }
    tonight = {
        "version": plan.version,
        "data_through": profile.last_event and profile.last_event.isoformat(),
        "split": measured["split"]["method"],
        "test_users": _within(measured, "lists", "users") or 0,
        "ndcg": _within(measured, "lists", "models", OURS, "ndcg", "value"),
        "popularity_ndcg": _within(measured, "lists", "models", "popularity", "ndcg", "value"),
        "gain_over_popularity": _within(measured, "lists", "over", "popularity", "value"),
        "rmse": _within(measured, "ratings", "models", OURS, "rmse", "value"),
        "outcome": measured["outcome"],
        "is_new_normal": False,
    }
    trend = [*(_trend_through(current) if current else ()), tonight][-NIGHTS_IN_TREND:]
    return {"data": data, **measured, "trend": trend}


def _trend_through(current: Version) -> list[dict[str, Any]]:
    """A fall in the gain over popularity that someone let through is what later nights go by."""
    *earlier, last = current.metrics["trend"]
    results = {check["name"]: check["result"] for check in current.manifest["gate"]}
    return [*earlier, last | {"is_new_normal": results.get(RECENT_LIFT, "passed") != "passed"}]


def manifest(
    plan: Plan,
    checks: Checks,
    metrics: dict[str, Any],
    dataset: Dataset,
    settings: Settings,
) -> dict[str, Any]:
    now, decision, quality = (
        datetime.now(UTC).isoformat(),
        plan.decide(plan.version, checks),
        plan.quality,
    )
    same_data = [
        each.manifest
        for each in readable_versions(plan.lake)
        if each.manifest["events_content"] == quality.events_content
    ]
    return {
        "version": plan.version,
        "created_at": now,
        "data_through": metrics["trend"][-1]["data_through"],
        "data_first_seen": same_data[0]["data_first_seen"] if same_data else now,
        "recipe": plan.recipe,
        "events_content": quality.events_content,
        "fate": decision.fate,
        "decision": decision.sentence,
        "gate": checks,
        "experiment": plan.experiment,
        "headline": {name: metrics["trend"][-1][name] for name in ("ndcg", "rmse")},
        "notes": list(_notes(dataset)),
        "seed": settings.seed,
        "settings": settings.model_dump(mode="json"),
        "inputs": [
            each.model_dump(include={"table", "name", "sha256", "raw"}) for each in quality.inputs
        ],
        "libraries": {
            name: each.version for name in LIBRARIES for each in metadata.distributions(name=name)
        },
    }


def _notes(dataset: Dataset) -> Iterable[str]:
    """The stages that could not apply, and why."""
    if dataset.scale is None:
        yield (
            "There are no ratings that differ, so the rating model was skipped, and preferring "
            "a category means buying more of it than others do."
        )
    if CATEGORY not in dataset.item_attributes:
        yield "The items have no categories, so the aspect model's segments stand in for them."
    if dataset.now is None:
        yield "The events have no timestamps, so the lists know nothing of trends."


def _within(record: Mapping[str, Any] | None, *keys: str) -> Any:
    for key in keys:
        record = record and record[key]
    return record
