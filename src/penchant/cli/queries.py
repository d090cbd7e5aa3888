"""Commands that ask a version about one customer or one item."""

import math
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from penchant.cli.options import JsonOption, LakeOption, VersionOption
from penchant.cli.queries_options import (
    CategoryOption,
    Texts,
    open_model,
    remark,
    several,
    show,
    single_assignments,
)
from penchant.cli.terminal import say
from penchant.errors import InputError

if TYPE_CHECKING:
    from penchant.serving.model import Model
    from penchant.serving.questions import ListRules

User = Annotated[str, typer.Argument(metavar="USER", help="A customer's id.")]
Item = Annotated[str, typer.Argument(metavar="ITEM", help="An item's id.")]
LengthOption = Annotated[int, typer.Option("--n", "-n", min=1, help="The most items to list.")]
BlockOption = Annotated[Texts, several("ITEM", "Leave this item out.")]
CapOption = Annotated[int | None, typer.Option(min=1, help="The most items of one category.")]
BoughtOption = Annotated[Texts, several("ITEM", "A purchase that the version has not seen.")]
RatedOption = Annotated[Texts, several("ITEM=RATING", "A rating that the version has not seen.")]
AttributeOption = Annotated[Texts, several("COLUMN=VALUE", "Something known of the customer.")]


def recommend(
    user: User,
    n: LengthOption = 10,
    category: CategoryOption = None,
    block: BlockOption = None,
    most_per_category: CapOption = None,
    again: Annotated[bool, typer.Option("--again", help="List what they will re-order.")] = False,
    bought: BoughtOption = None,
    rated: RatedOption = None,
    attribute: AttributeOption = None,
    version: VersionOption = None,
    lake: LakeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what a customer should see next, with reasons."""
    model = open_model(lake, version)
    rules = _rules(model, category, block, most_per_category)
    if news := _news(model, user, bought, rated, attribute):
        if again:
            raise InputError("--again cannot be combined with --bought, --rated or --attribute.")
        table = model.recommend_from(**news, n=n, **rules)
    else:
        _mention_unknown(model, "user_id", user, "" if again else "This is what is selling now.")
        table = (model.buy_again if again else model.recommend)(user, n, **rules)
    title = f"{'To buy again' if again else 'Recommended'} for {user}{_mark(table)}"
    show(table, as_json, title, ["rank", "item_id", "title", "score", "reason"])


def similar(
    item: Item,
    n: LengthOption = 10,
    category: CategoryOption = None,
    block: BlockOption = None,
    most_per_category: CapOption = None,
    version: VersionOption = None,
    lake: LakeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the items most like an item."""
    model = open_model(lake, version)
    _mention_unknown(model, "item_id", item, "This is what is selling now.")
    table = model.similar(item, n, **_rules(model, category, block, most_per_category))
    title = f"Similar to {_named(model, item)}{_mark(table)}"
    show(table, as_json, title, ["rank", "similar_item_id", "similar_title", "score"])


def preferences(
    user: User,
    bought: BoughtOption = None,
    rated: RatedOption = None,
    attribute: AttributeOption = None,
    version: VersionOption = None,
    lake: LakeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show which categories a customer likes, and how sure that is."""
    model = open_model(lake, version)
    if news := _news(model, user, bought, rated, attribute):
        table = model.preferences_from(**news)
    else:
        _mention_unknown(model, "user_id", user, "These are a typical newcomer's preferences.")
        table = model.preferences(user)
    title = f"Preferences of {user}{_mark(table)}"
    show(table, as_json, title, ["category", "probability", "prefers", "interest", "lift"])


def explain(
    user: User,
    item: Item,
    everything: Annotated[
        bool, typer.Option("--all", help="Show the smallest contributions too.")
    ] = False,
    version: VersionOption = None,
    lake: LakeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Split an item's score for a customer over the models and their past purchases."""
    from penchant.serving.summaries import by_part, by_past_item

    model = open_model(lake, version)
    table = model.explain(user, item)
    _mention_unknown(model, "user_id", user, "This is the score for someone with no history.")
    if as_json:
        return show(table, as_json, "", [])
    total = table["contribution"].sum()
    say(f"{_named(model, item)} scores {total:.3f} for {user}{_mark(table)}.\n")
    show(by_part(table), False, "By part of the blend", ["part", "meaning", "contribution"])
    if table["item_id"].count():
        say()
        rows = by_past_item(table, None if everything else 10)
        show(rows, False, "By past purchase", rows.columns)
    return None


def _rules(model: "Model", category: Texts, block: Texts, cap: int | None) -> "ListRules":
    _require_items(model, block or [])
    return {"category": category, "block": block, "most_per_category": cap}


def _news(
    model: "Model", user: str, bought: Texts, rated: Texts, attribute: Texts
) -> dict[str, Any]:
    """The keywords that fold in what the options tell of a customer, if they tell anything."""
    news: dict[str, Any] = {}
    ratings = single_assignments(rated, "--rated")
    if items := [*(bought or ()), *ratings]:
        _require_items(model, items)
        stars = [None for _ in bought or ()] + [_rating(model, each) for each in ratings.values()]
        news["events"] = {"user_id": [user] * len(items), "item_id": items, "rating": stars}
    if attributes := single_assignments(attribute, "--attribute"):
        model.published.live.require_attributes(attributes)
        news["attributes"] = [{"user_id": user, **attributes}]
    return news


def _rating(model: "Model", text: str) -> float:
    if model.published.live.dataset.scale is None:
        raise InputError("This version was made without ratings. Use --bought.")
    with suppress(ValueError):
        if math.isfinite(rating := float(text)):
            return rating
    raise InputError(f"A rating is a number, not {text!r}.")


def _require_items(model: "Model", items: list[str]) -> None:
    for error in model.published.unknown("item_id", items):
        raise error


def _mention_unknown(model: "Model", column: str, name: str, instead: str) -> None:
    for error in model.published.unknown(column, name):
        remark(f"{error} {instead}".strip())


def _named(model: "Model", item: str) -> str:
    from penchant.schemas.ids import as_ids

    title = model.published.titles(as_ids([item])).item()
    return f"{item} ({title})" if title else item


def _mark(table: Any) -> str:
    is_fallback = "fallback" in table and table["fallback"].any()
    return " (fallback: no purchases to go by)" if is_fallback else ""
