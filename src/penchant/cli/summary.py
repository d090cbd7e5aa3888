"""What a run says when it ends."""

import polars as pl

from penchant.cli.terminal import print_table, say
from penchant.intake.validation import QUALITY, read_quality
from penchant.lake.versions import Version
from penchant.operations.comparison import comparison_rows, metric_tables
from penchant.operations.plan import Outcome
from penchant.schemas.columns import CATEGORY, ITEM_ID, TITLE, USER_ID

ROWS_SHOWN = 5


def print_summary(outcome: Outcome) -> None:
    version = outcome.version
    if outcome.decision.fate != "unchanged":
        _print_data(version)
        for title, rows in metric_tables(version.metrics):
            say()
            print_table(rows, title=title)
        if outcome.decision.fate == "experiment" and outcome.compared_with:
            say()
            print_table(
                comparison_rows(outcome.compared_with, version), title="Beside the current version"
            )
        else:
            _print_customer(version)
    say(f"\n{outcome.decision.sentence}\nReport: {version.report}")


def _print_data(version: Version) -> None:
    data, split, manifest = version.metrics["data"], version.metrics["split"], version.manifest
    through = f", through {manifest['data_through'][:10]}" if manifest["data_through"] else ""
    kind = "Simulated data" if version.is_simulated else "Data"
    say(
        f"\n{kind}: {data['events']:,} events ({data['ratings']:,} rated), "
        f"{data['users']:,} users, {data['items']:,} items{through}."
    )
    quality = read_quality(version.part(QUALITY))
    say(f"Rows: {quality.rows['events']}.")
    say(f"Split: {split['method']} ({split['reason']}).")
    for note in manifest["notes"]:
        say(note)
    for check in (*map(dict, quality.checks), *manifest["gate"]):
        if check["result"] == "warning":
            say(f"Warning: {check['finding']}")


def _print_customer(version: Version) -> None:
    lists = version.table("recommendations")
    first = lists.filter(~pl.col("fallback")).select(USER_ID).head(1).collect()
    if first.is_empty():
        return
    user = first.item()
    titles = version.table("dataset/items").select(ITEM_ID, TITLE)
    own = lists.filter(pl.col(USER_ID) == user).head(ROWS_SHOWN).join(titles, ITEM_ID).sort("rank")
    likes = version.table("preferences").filter(pl.col(USER_ID) == user).head(ROWS_SHOWN)
    tables = {
        f"Recommended to customer {user}": own.select("rank", ITEM_ID, TITLE, "reason"),
        "Their preferences": likes.select(CATEGORY, "probability", "prefers", "interest", "lift"),
    }
    for title, table in tables.items():
        say()
        print_table(table.collect().to_dicts(), title=title)
