"""What became of each row of a table."""

from dataclasses import dataclass

import polars as pl

from penchant.intake.cells import LINE
from penchant.intake.masking import shown_cell
from penchant.intake.tables import FILE, RawTable, as_written, labels_of
from penchant.schemas.columns import USER_ID
from penchant.schemas.quality import RowSum
from penchant.schemas.rules import FAULT, RowRule

QUARANTINE = pl.Schema(
    {
        "table": pl.String(),
        FILE: pl.String(),
        LINE: pl.Int64(),
        "reason": pl.String(),
        "value": pl.String(),
        USER_ID: pl.String(),
    }
)


@dataclass(frozen=True, eq=False)
class Ledger:
    raw: RawTable
    rules: list[RowRule]
    broken: pl.Series
    """For each raw row, the position of the first rule that it breaks."""
    quarantine: pl.DataFrame
    users: pl.Series
    """The customers that the events name, whom no example may show."""

    @classmethod
    def of(cls, raw: RawTable, rows: pl.DataFrame, rules: list[RowRule]) -> "Ledger":
        first = pl.coalesce(
            pl.when(rule.broken).then(pl.lit(position, pl.UInt8))
            for position, rule in enumerate(rules)
        )
        broken = rows.select(first).to_series()
        faults = [
            _faults(raw, rules[position], (broken == position).arg_true(), rows)
            for position in broken.drop_nulls().unique()
            if rules[position].outcome == "quarantined"
        ]
        quarantine = pl.concat(faults).sort(FILE, LINE) if faults else QUARANTINE.to_frame()
        users = labels_of(rows[USER_ID]) if raw.name == "events" else pl.Series(dtype=pl.String)
        return cls(raw, rules, broken, quarantine.select(QUARANTINE.names()), users)

    @property
    def passed(self) -> pl.Series:
        return self.broken.is_null()

    def breaking(self, column: str) -> pl.Series:
        """Whether each raw row was quarantined for its value in this column."""
        rules = [n for n, rule in enumerate(self.rules) if rule.column == column]
        return self.broken.is_in(rules).fill_null(False)

    def row_sum(self, kept: int, merged: int) -> RowSum:
        counts: dict[str, dict[str, int]] = {"set_aside": {}, "quarantined": {}}
        for position, count in sorted(self.broken.drop_nulls().value_counts().rows()):
            counts[self.rules[position].outcome][self.rules[position].reason] = count
        return RowSum(read=self.raw.height, kept=kept, merged=merged, **counts)

    def example(self, among: pl.Expr | bool = True) -> str:
        """The first faulty row of the commonest kind, as a sentence with a space before it."""
        faults = self.quarantine.filter(among)
        if faults.is_empty():
            return ""
        fault = faults.filter(pl.col("reason") == pl.col("reason").mode().min()).row(0, named=True)
        rule = next(each for each in self.rules if each.reason == fault["reason"])
        value = fault["value"] and (
            fault["value"] if rule.column == FAULT else shown_cell(fault["value"], self.users)
        )
        return (
            f" For example {fault[FILE]}, line {fault[LINE]}: {rule.reason}"
            + (f" ({value})." if value else ".")
            + (f" If such rows are right, set {rule.setting}." if rule.setting else "")
        )


def _faults(raw: RawTable, rule: RowRule, positions: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    def text(name: str | None) -> pl.Expr:
        found = rows[name].gather(positions) if name in rows.columns else None
        return pl.lit(found).cast(pl.String)

    value = text(rule.column).str.strip_suffix(".0").str.strip_suffix(".000000+00:00")
    if rule.column and raw.has(as_written(rule.column)):
        value = pl.coalesce(raw.column(as_written(rule.column)).gather(positions), value)
    elif rule.column and rows[rule.column].dtype == pl.Boolean:
        value = pl.lit(raw.column(rule.column).gather(positions))
    return raw.locate(positions).with_columns(
        text(USER_ID).alias(USER_ID),
        table=pl.lit(raw.name),
        reason=pl.lit(rule.reason),
        value=value,
    )
