"""The export command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from penchant.cli.options import LakeOption, VersionOption
from penchant.cli.queries_options import (
    CategoryOption,
    ItemOption,
    LeastScoreOption,
    NewBuyersOption,
    SizeOption,
    TitleOption,
    WhereOption,
    choice_of,
    open_model,
)
from penchant.cli.terminal import say
from penchant.errors import InputError, UnknownNameError

if TYPE_CHECKING:
    import polars as pl

    from penchant.serving.model import Model

TABLES = (
    "recommendations",
    "buy_again",
    "preferences",
    "similar_items",
    "segments",
    "segment_members",
    "audience",
)


def export(
    table: Annotated[str, typer.Argument(metavar="TABLE", help=f"{', '.join(TABLES)}.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help=".parquet, .csv or .jsonl.")],
    top: Annotated[int | None, typer.Option(min=1, help="Each customer's first few rows.")] = None,
    wide: Annotated[
        bool, typer.Option("--wide", help="One row for each customer; the top 3 by default.")
    ] = False,
    opt_out: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Customers to leave out. Repeatable.")
    ] = None,
    opt_out_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="That file's id column: a name or a number.")
    ] = None,
    control: Annotated[
        float, typer.Option(metavar="SHARE", help="Hold back this share, in a file of its own.")
    ] = 0,
    seed: Annotated[int, typer.Option(help="Another seed draws another control group.")] = 0,
    category: CategoryOption = None,
    item: ItemOption = None,
    where: WhereOption = None,
    title_matches: TitleOption = None,
    size: SizeOption = None,
    least_score: LeastScoreOption = None,
    new_buyers: NewBuyersOption = False,
    version: VersionOption = None,
    lake: LakeOption = None,
) -> None:
    """Write a table or an audience to a file, ready for a campaign."""
    from penchant.serving.exports import control_file, destination

    if table not in TABLES:
        raise UnknownNameError.among("table", table, TABLES)
    if opt_out_column and not opt_out:
        raise InputError("--opt-out-column names a column of the file that --opt-out gives.")
    model = open_model(lake, version)
    file = destination(file, model.lake)
    targets = [file, control_file(file)] if control else [file]
    if {each.resolve() for each in targets} & {each.resolve() for each in opt_out or ()}:
        raise InputError("The export would overwrite the opt-out file. Name another file.")
    left_out = _opted_out(model, opt_out, opt_out_column) if opt_out else None

    rows: str | pl.DataFrame = table
    if table == "audience":
        choice, category = choice_of(category, item, where, title_matches), None
        rows = model.audience(
            size=size, least_score=least_score, new_buyers=new_buyers, opt_out=left_out, **choice
        )
    elif item or where or title_matches or size or new_buyers or least_score is not None:
        raise InputError("Options that choose items or cut a ranking are for `export audience`.")
    written = model.export(
        rows,
        file,
        top=top,
        wide=wide,
        opt_out=left_out,
        control=control,
        seed=seed,
        category=category,
    )
    for path, count in written.items():
        group = " (the control group: don't contact them)" if path == control_file(file) else ""
        say(f"Wrote {count:,} rows to {path}{group}.")


def _opted_out(model: "Model", files: list[Path], column: str | None) -> "pl.Series":
    """Each file must match by itself, and says how well it did."""
    import polars as pl

    from penchant.cli.export_opt_outs import read_opt_outs
    from penchant.serving.opt_outs import matches, opted_out

    customers, found = model.published.ids("user_id"), []
    for file in files:
        listed = read_opt_outs(file, column, customers)
        found.append(opted_out(listed, customers, model.lake))
        say(f"{file} opts out {len(found[-1]):,} customers.")
        strangers = listed.filter(~listed.is_in(matches(listed, customers)["listed"].implode()))
        if len(strangers):
            some = ", ".join(map(repr, strangers[:3])) + ("…" if len(strangers) > 3 else ".")
            say(f"No customer matches {len(strangers):,} of its {len(listed):,} ids: {some}")
    return pl.concat(found)
