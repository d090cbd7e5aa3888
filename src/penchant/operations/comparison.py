"""Versions as rows that a person reads: in a list, side by side, and beside the baselines."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from penchant.lake import Lake
from penchant.lake.versions import Version, all_versions, current_name, readable_versions
from penchant.schemas.columns import ITEM_ID, USER_ID
from penchant.schemas.layers import flattened
from penchant.schemas.outputs import FORECASTS

Row = dict[str, Any]

LABELS = {
    "ndcg": "NDCG@10",
    "precision": "precision@10",
    "recall": "recall@10",
    "hit_rate": "hit rate",
    "coverage": "coverage",
    "rmse": "RMSE",
    "mae": "MAE",
    "auc": "AUC",
    "calibration_error": "calibration error",
}
SECTIONS = {"lists": "New items", "buy_again": "Buy again", "ratings": "Ratings"}


def version_rows(lake: Lake) -> list[Row]:
    readable, current = readable_versions(lake), current_name(lake)
    rows = [
        {
            "version": version.name,
            "current": version.name == current,
            "made": f"{version.created_at:%Y-%m-%d %H:%M}",
            "result": version.manifest["fate"],
            "NDCG@10": version.manifest["headline"]["ndcg"],
            "RMSE": version.manifest["headline"]["rmse"],
            "overrides": [
                f"{key}={value}" for key, value in version.manifest["experiment"].items()
            ],
        }
        for version in readable
    ]
    blank = dict.fromkeys(("version", "current", "made", "result", "NDCG@10", "RMSE", "overrides"))
    return rows + [
        blank | {"version": each.name, "current": each.name == current, "result": "unreadable"}
        for each in all_versions(lake)
        if each not in readable
    ]


def metric_tables(metrics: dict[str, Any]) -> Iterator[tuple[str, list[Row]]]:
    """A title and rows for each kind of result that there is."""
    for key, title in SECTIONS.items():
        if section := metrics[key]:
            rows = [{"model": name} | _values(each) for name, each in section["models"].items()]
            yield f"{title}, for {section['users']:,} test users", rows
    rows = [
        {"probability that a user": label} | _values(each) | {"baseline AUC": each["baseline_auc"]}
        for key, label in FORECASTS.items()
        if (each := metrics["probabilities"][key])
    ]
    if rows:
        yield "Preferences", rows


def comparison_rows(first: Version, second: Version) -> list[Row]:
    """Data and metrics, each on its own test events, then the settings that differ."""
    facts = [dict(_facts(version)) for version in (first, second)]
    settings = [dict(flattened(version.manifest["settings"])) for version in (first, second)]
    changed = [
        key for key in settings[0] | settings[1] if settings[0].get(key) != settings[1].get(key)
    ]
    overlap = _shared_recommendations(first, second)
    rows = [(key, *(each.get(key) for each in facts)) for key in facts[0] | facts[1]]
    rows += [("recommendations also in the other", *overlap)]
    rows += [(key, *(str(each.get(key)) for each in settings)) for key in changed]
    return [{"what": what, first.name: one, second.name: other} for what, one, other in rows]


def _values(estimates: dict[str, Any]) -> Row:
    return {label: estimates[key]["value"] for key, label in LABELS.items() if key in estimates}


def _facts(version: Version) -> Iterator[tuple[str, Any]]:
    metrics = version.metrics
    yield "data through", version.manifest["data_through"]
    yield from ((name, metrics["data"][name]) for name in ("events", "users", "items", "ratings"))
    for key, title in SECTIONS.items():
        if section := metrics[key]:
            ours = _values(next(iter(section["models"].values())))
            yield from ((f"{title.lower()}: {label}", value) for label, value in ours.items())


def _shared_recommendations(first: Version, second: Version) -> list[float]:
    lists = [each.table("recommendations").select(USER_ID, ITEM_ID) for each in (first, second)]
    shared = lists[0].join(lists[1], [USER_ID, ITEM_ID], "semi").select(pl.len()).collect().item()
    return [shared / max(each.select(pl.len()).collect().item(), 1) for each in lists]
