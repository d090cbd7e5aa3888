"""Commands that ask a version about the customers as a whole."""

from typing import TYPE_CHECKING, Annotated

import typer

from penchant.cli.options import JsonOption, LakeOption, VersionOption
from penchant.cli.queries_options import (
    CategoryOption,
    ItemOption,
    LeastScoreOption,
    NewBuyersOption,
    SizeOption,
    Texts,
    TitleOption,
    WhereOption,
    choice_of,
    open_model,
    remark,
    several,
    show,
    single_assignments,
)
from penchant.cli.terminal import print_json, print_table, say
from penchant.errors import InputError

if TYPE_CHECKING:
    import polars as pl

CUSTOMERS_SHOWN = 20
ITEMS_NAMED = 3


def audience(
    category: CategoryOption = None,
    item: ItemOption = None,
    where: WhereOption = None,
    title_matches: TitleOption = None,
    size: SizeOption = None,
    least_score: LeastScoreOption = None,
    new_buyers: NewBuyersOption = False,
    back_test: Annotated[
        bool, typer.Option("--back-test", help="Show how it would have done on the latest events.")
    ] = False,
    version: VersionOption = None,
    lake: LakeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank the customers who are likeliest to buy an item, a category or any selection."""
    model, choice = open_model(lake, version), choice_of(category, item, where, title_matches)
    items = model.items(**choice)
    what = _described(items)
    if gone := (~items["available"]).sum():
        remark(f"Unavailable: {gone:,} of the {len(items):,} chosen items.")
    if back_test:
        if size or least_score is not None or new_buyers:
            raise InputError("--back-test tries several sizes of the whole audience; give no cut.")
        return _show_back_test(model.back_test(**choice), what, as_json)
    table = model.audience(size=size, least_score=least_score, new_buyers=new_buyers, **choice)
    shown = table if as_json or size else table.head(CUSTOMERS_SHOWN)
    show(shown, as_json, f"Audience for {what}", ["rank", "user_id", "score", "bought_before"])
    if len(shown) < len(table):
        say(f"\nThe first {len(shown)} of {len(table):,}. For all: `penchant export audience`.")
    return None


def segments(
    version: VersionOption = None, lake: LakeOption = None, as_json: JsonOption = False
) -> None:
    """Describe the groups that the customers fall into."""
    table = open_model(lake, version).segments()
    if not as_json:
        typical = table["typical_items"].list.head(ITEMS_NAMED).list.join(" · ")
        categories = table["typical_categories"].list.join(", ").replace("", None)
        table = table.with_columns(typical, categories)
    columns = ["segment", "size", "mean_rating", "typical_categories", "typical_items"]
    show(table, as_json, "Segments, largest first", columns)


def query(
    target: Annotated[
        str | None, typer.Argument(metavar="[VARIABLE]", help="Default: list the variables.")
    ] = None,
    given: Annotated[Texts, several("VARIABLE=STATE", "Something to suppose.")] = None,
    version: VersionOption = None,
    lake: LakeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Ask the network a what-if question."""
    model, evidence = open_model(lake, version), single_assignments(given, "--given")
    if target is None:
        if evidence:
            raise InputError("Name the variable to ask about, as in `penchant query preference`.")
        rows = [{"variable": name, "states": states} for name, states in model.variables.items()]
        return print_table(rows, as_json)
    answer = model.query(target, evidence)
    if as_json:
        return print_json(
            {"target": target, "given": evidence, "probabilities": answer} | vars(answer)
        )
    supposed = ", ".join(f"{name} = {state}" for name, state in evidence.items())
    say(f"P({target} | {supposed})" if evidence else f"P({target})")
    print_table([{target: state, "probability": chance} for state, chance in answer.items()])
    sampled = f"Monte Carlo error ±{answer.error:.4f} (Gibbs sampling, R-hat {answer.r_hat:.2f})."
    return say(sampled if answer.method == "gibbs" else "Exact, because the sampler strayed.")


def _described(items: "pl.DataFrame") -> str:
    first = items.head(ITEMS_NAMED).select("item_id", "title").rows()
    names = ", ".join(f"{item} ({title})" if title else item for item, title in first)
    return names if len(items) <= ITEMS_NAMED else f"{len(items):,} items, such as {names}"


def _show_back_test(table: "pl.DataFrame", what: str, as_json: bool) -> None:
    if as_json:
        return print_json(table.to_dicts())
    say(f"Back-test for {what}")
    say(
        f"{table['buyers'][0]:,} earlier customers bought in the held-out tenth of the events. "
        "Ranked on the rest, a mailing would have reached:"
    )
    rivals = {
        "audience": "this audience",
        "bought_before": "bought it before",
        "at_random": "at random",
    }
    return print_table(
        [
            {"mailing": f"{row['size']:,} ({row['share']:.0%})"}
            | {label: round(row[name]) for name, label in rivals.items()}
            for row in table.to_dicts()
        ]
    )
