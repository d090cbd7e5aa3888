"""A seeded simulated shop of any size, whose customers' tastes are planted and so known."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse

from penchant.compute import random_stream

PRODUCTS = {
    "Baking": "Cake Tin, Rolling Pin, Whisk, Loaf Pan, Piping Set, Mixing Bowl",
    "Bath": "Towel, Soap Dish, Bathrobe, Bath Mat, Sponge, Mirror",
    "Camping": "Tent, Lantern, Sleeping Bag, Stove, Flask, Hammock",
    "Coffee": "Grinder, Espresso Cup, Cafetiere, Kettle, Dripper, Milk Jug",
    "Cycling": "Helmet, Pannier, Bike Bell, Saddle, Pump, Jersey",
    "Games": "Chess Set, Jigsaw, Card Deck, Dominoes, Dice Tower, Marble Run",
    "Garden": "Trowel, Planter, Watering Can, Bird Feeder, Shears, Seed Tray",
    "Knitting": "Yarn, Needle Set, Pattern Book, Project Bag, Row Counter, Loom",
    "Lighting": "Desk Lamp, Candle, Pendant, Night Light, Lampshade, Sconce",
    "Music": "Ukulele, Metronome, Headphones, Songbook, Harmonica, Record Stand",
    "Pets": "Dog Lead, Cat Bed, Food Bowl, Chew Toy, Collar, Scratching Post",
    "Stationery": "Notebook, Fountain Pen, Planner, Pencil Case, Sketchpad, Ink",
}
CATEGORIES = list(PRODUCTS)
STYLES = ["Classic", "Nordic", "Rustic", "Studio"]
COLOURS = ["Amber", "Charcoal", "Coral", "Indigo", "Ivory", "Moss", "Plum", "Slate", "Teal"]
REGIONS = ["East", "North", "South", "West"]

OPENING = datetime(2025, 1, 1, tzinfo=UTC)
ISO_TIME = "%Y-%m-%dT%H:%M:%SZ"
DAY = 86_400
DAYS = 364
DAYS_IN_SEASON = 14
EVENTS_PER_USER = 25
LINES_PER_ORDER = 3
TASTES_PER_USER = 2
TASTE_BOOST = 9.0
OWN_STYLE_SHARE = 0.6
REORDERED_SHARE = 0.12
RATED_SHARE = 0.15
RETURNED_SHARE = 0.02


@dataclass(frozen=True)
class Shop:
    events: pl.DataFrame
    """user_id, item_id, rating, quantity, timestamp and order_id, in order of time."""
    items: pl.DataFrame
    users: pl.DataFrame
    tastes: pl.DataFrame
    """The planted truth: a row of user_id and category for each category a user favours."""

    def write(self, folder: Path) -> dict[str, Path]:
        """Write the exports as CSV, and return their paths by table."""
        folder.mkdir(parents=True, exist_ok=True)
        tables = {"events": self.events, "items": self.items, "users": self.users}
        for name, table in tables.items():
            table.write_csv(folder / f"{name}.csv", datetime_format=ISO_TIME)
        return {name: folder / f"{name}.csv" for name in tables}


def simulate_shop(
    events: int = 50_000, seed: int = 0, users: int | None = None, items: int | None = None
) -> Shop:
    """A year of about `events` order lines and returns."""
    return next(simulate_branches(events, 1, seed, users, items))


def simulate_branches(
    events: int, branches: int, seed: int = 0, users: int | None = None, items: int | None = None
) -> Iterator[Shop]:
    """A shop too large for memory: each branch has the events of its share of the customers."""
    random = random_stream(seed, "shop")
    catalogue = _Catalogue(random, items or max(int(3 * events**0.5), 96))
    customers = _Customers(random, users or max(events // EVENTS_PER_USER, 10))
    tables = catalogue.table(), customers.table(), customers.planted()
    lines = round(events / branches / (1 + RETURNED_SHARE))
    for branch in range(branches):
        is_theirs = np.arange(len(customers.ids)) % branches == branch
        sales = _sales(random, lines, catalogue, customers, is_theirs)
        log = pl.concat([sales, _returns(random, sales)]).sort("second", maintain_order=True)
        log = log.select(
            customers.ids.gather(log["user"]),
            catalogue.ids.gather(log["item"]),
            "rating",
            "quantity",
            timestamp=pl.lit(OPENING) + pl.duration(seconds="second"),
            order_id=pl.format("O{}", pl.col("order") + branch * lines),
        )
        yield Shop(log, *tables)


def simulate_matrix(users: int, items: int, events: int, seed: int = 0) -> scipy.sparse.csr_array:
    """About `events` distinct purchases with long tails on both sides and 32 planted groups."""
    random = random_stream(seed, "matrix")
    groups = min(32, items)
    user = _draw(random, random.lognormal(0, 1, users), 2 * events)
    item = _draw(random, _long_tail(items), 2 * events)
    in_own_group = random.random(len(item)) < OWN_STYLE_SHARE
    item = np.where(in_own_group, (item - item % groups + user % groups) % items, item)
    pairs = pl.Series(user * items + random.permutation(items)[item]).unique(maintain_order=True)
    cells = np.divmod(pairs.head(events).to_numpy(), items)
    ones = np.ones(len(cells[0]), np.float32)
    return scipy.sparse.csr_array((ones, np.array(cells, np.int32)), (users, items))


class _Catalogue:
    """Items on shelves, one for each category and style, where some rise and fade."""

    def __init__(self, random: np.random.Generator, size: int) -> None:
        self.ids = _numbered("item_id", "P", size)
        self.shelf = np.arange(size) % (len(CATEGORIES) * len(STYLES))
        self.category, self.style = np.divmod(self.shelf, len(STYLES))
        self.quality = random.normal(0, 0.5, size)
        self.appeal = random.permutation(_long_tail(size)) * np.exp(self.quality / 2)
        self.price = np.round(random.lognormal(2.8, 0.7, size)) + 0.99
        self.peak_day = np.where(random.random(size) < 0.4, random.uniform(0, 420, size), np.nan)
        self.noun, self.colour = random.integers(0, [[6], [len(COLOURS)]], (2, size))

    def pick(self, random: np.random.Generator, shelf: np.ndarray, day: np.ndarray) -> np.ndarray:
        """An item from each shelf, by its appeal in that day's season."""
        by_shelf = np.argsort(self.shelf, kind="stable")
        seasons = np.arange(0, DAYS, DAYS_IN_SEASON)[:, None]
        fashion = np.nan_to_num(5 * np.exp(-np.square((seasons - self.peak_day) / 45)), nan=1)
        running = np.append(0, (self.appeal * (fashion + 1e-4))[:, by_shelf].cumsum())
        bounds = np.searchsorted(self.shelf[by_shelf], np.arange(shelf.max() + 2))
        season_start = day // DAYS_IN_SEASON * len(by_shelf)
        low, high = (running[season_start + bounds[shelf + side]] for side in (0, 1))
        return by_shelf[(np.searchsorted(running, random.uniform(low, high)) - 1) % len(by_shelf)]

    def table(self) -> pl.DataFrame:
        nouns = np.array([names.split(", ") for names in PRODUCTS.values()])
        words = (
            pl.Series(STYLES).gather(self.style),
            pl.Series(COLOURS).gather(self.colour),
            pl.Series(nouns[self.category, self.noun]),
        )
        name = pl.col("title")
        edition = pl.int_range(1, pl.len() + 1).over(name)
        return pl.select(
            self.ids,
            title=pl.format("{} {} {}", *words),
            category=pl.Series(CATEGORIES).gather(self.category),
            price=pl.Series(self.price).round(2),
        ).with_columns(
            title=pl.when(edition > 1).then(pl.format("{} No. {}", name, edition)).otherwise(name)
        )


class _Customers:
    """Each favours a style and a few categories, which lean a little on their age."""

    def __init__(self, random: np.random.Generator, size: int) -> None:
        self.ids = _numbered("user_id", "C", size)
        self.activity = random.lognormal(0, 0.9, size)
        self.generosity = random.normal(0, 0.35, size)
        self.style = random.integers(0, len(STYLES), size)
        self.age = random.integers(18, 76, size)
        self.region = random.integers(0, len(REGIONS), size)
        self.first_day = np.maximum(random.uniform(-2 * DAYS, DAYS, size), 0)
        leaning = np.outer((self.age - 46) / 17, random.normal(0, 0.6, len(CATEGORIES)))
        self.tastes = np.argsort(leaning + random.gumbel(size=leaning.shape))[:, -TASTES_PER_USER:]

    def browse(self, random: np.random.Generator, user: np.ndarray) -> np.ndarray:
        """The shelf that each of these visits leads to."""
        pull = TASTES_PER_USER * (TASTE_BOOST - 1)
        category = np.where(
            random.random(len(user)) < pull / (pull + len(CATEGORIES)),
            self.tastes[user, random.integers(0, TASTES_PER_USER, len(user))],
            random.integers(0, len(CATEGORIES), len(user)),
        )
        any_style = random.integers(0, len(STYLES), len(user))
        style = np.where(random.random(len(user)) < OWN_STYLE_SHARE, self.style[user], any_style)
        return category * len(STYLES) + style

    def table(self) -> pl.DataFrame:
        return pl.select(
            self.ids, age=pl.Series(self.age), region=pl.Series(REGIONS).gather(self.region)
        )

    def planted(self) -> pl.DataFrame:
        return pl.select(
            self.ids.gather(np.arange(len(self.ids)).repeat(TASTES_PER_USER)),
            category=pl.Series(CATEGORIES).gather(self.tastes.ravel()),
        )


def _sales(
    random: np.random.Generator,
    size: int,
    catalogue: _Catalogue,
    customers: _Customers,
    among: np.ndarray,
) -> pl.DataFrame:
    orders = max(size // LINES_PER_ORDER, 1)
    buyer = _draw(random, among * customers.activity * (DAYS - customers.first_day), orders)
    placed = (random.uniform(customers.first_day[buyer], DAYS) * DAY).astype(np.int64)
    by_buyer = np.lexsort((placed, buyer))
    order = by_buyer[np.sort(random.integers(0, orders, size))]
    user, second = buyer[order], placed[order]
    item = catalogue.pick(random, customers.browse(random, user), second // DAY)

    first_line = np.searchsorted(user, user)
    earlier_line = random.integers(first_line, np.maximum(np.arange(size), first_line + 1))
    item = np.where(random.random(size) < REORDERED_SHARE, item[earlier_line], item)

    to_taste = (customers.tastes[user] == catalogue.category[item, None]).any(axis=1)
    in_style = customers.style[user] == catalogue.style[item]
    opinion = 2.6 + customers.generosity[user] + catalogue.quality[item]
    opinion += 1.1 * to_taste + 0.4 * in_style + random.normal(0, 0.6, size)
    rating = np.where(random.random(size) < RATED_SHARE, opinion.round().clip(1, 5), np.nan)
    return pl.DataFrame(
        {
            "user": user,
            "item": item,
            "rating": pl.Series(rating, nan_to_null=True).cast(pl.Int8),
            "quantity": random.geometric(0.75, size),
            "second": second,
            "order": order + 100_001,
        }
    ).unique(["order", "item"], keep="first", maintain_order=True)


def _returns(random: np.random.Generator, sales: pl.DataFrame) -> pl.DataFrame:
    returned = sales.filter(random.random(sales.height) < RETURNED_SHARE)
    return returned.with_columns(
        rating=pl.lit(None, pl.Int8),
        quantity=-pl.col("quantity"),
        second=pl.col("second") + random.integers(DAY, 14 * DAY, returned.height),
    ).filter(pl.col("second") < DAYS * DAY)


def _long_tail(size: int) -> np.ndarray:
    return 1 / (np.arange(size) + 10.0)


def _draw(random: np.random.Generator, weights: np.ndarray, size: int) -> np.ndarray:
    counts = random.multinomial(size, weights / weights.sum())
    return random.permutation(np.arange(len(weights)).repeat(counts))


def _numbered(column: str, prefix: str, size: int) -> pl.Series:
    numbers = pl.int_range(1, size + 1, eager=True).cast(pl.String)
    return (prefix + numbers.str.zfill(max(len(str(size)), 4))).alias(column)
