"""The aspect paper's experiments: its two tables, its KL curve, and its open question."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
import polars as pl

from benchmarks.aspect_protocol import CELLS, PAPER, RATED, UNRATED, Split, splits
from benchmarks.results import Result, Table
from penchant.dataset import Dataset
from penchant.dataset.ids import UNKNOWN
from penchant.evaluation.metrics import mae
from penchant.models.aspects import LITERAL, AspectModel

SPLITS = 5
GRID = len(RATED), len(UNRATED)


@cache
def trained_on(rated: int, unrated: int) -> list[tuple[Dataset, Split]]:
    return [(Dataset.of(split.train(rated, unrated)), split) for split in splits(SPLITS)]


def fits(cell: tuple[int, int], starts: int, **keywords) -> Iterator[tuple[AspectModel, Split]]:
    for (dataset, split), seed in product(trained_on(*cell), range(starts)):
        yield AspectModel(**keywords, seed=seed).fit(dataset), split


def error(model: AspectModel, events: pl.DataFrame) -> float:
    return mae(events["rating"].to_numpy(), model.predict(events)["rating"].to_numpy())


def errors(starts: int, **keywords) -> np.ndarray:
    """The test MAE of each cell, by rated and unrated events."""
    means = [
        np.mean([error(model, split.test) for model, split in fits(cell, starts, **keywords)])
        for cell in CELLS
    ]
    return np.reshape(means, GRID)


def tables(starts: int) -> Iterator[Result | Table]:
    paper = np.array(list(PAPER.values()))
    literal = np.array([errors(starts, aspects=count, **LITERAL) for count in PAPER])
    improved = np.array([errors(starts, aspects=count) for count in PAPER])
    gaps, margin = np.abs(literal - paper), (paper - improved).min()
    cost = (improved - np.minimum.accumulate(improved, axis=2)).max()
    yield Result(
        "Literal aspect model, 48 cells: distance from the paper's MAE",
        f"at most {gaps.max():.3f}, {gaps.mean():.3f} on average",
        target="0.05; 0.02",
        met=bool(gaps.max() <= 0.05 and gaps.mean() <= 0.02),
    )
    yield Result(
        "Improved aspect model, 48 cells: MAE",
        f"{improved.min():.3f} to {improved.max():.3f}, better by at least {margin:.3f}",
        f"the paper: {paper.min():.3f} to {paper.max():.3f}",
        "better in every cell",
        bool(margin > 0),
    )
    yield Result(
        "Improved aspect model: the most MAE that adding unrated events costs",
        f"{cost:.4f}",
        f"the paper: {(paper - np.minimum.accumulate(paper, axis=2)).max():.3f}",
        "≤ 0.003",
        bool(cost <= 0.003),
    )
    for count, cells in zip(PAPER, np.stack([paper, literal, improved], axis=-1), strict=True):
        text = [[" / ".join(f"{each:.3f}" for each in cell) for cell in row] for row in cells]
        yield grid(f"MAE with {count} aspects: the paper / literal / improved", text)


def grid(title: str, rows: list[list[str]]) -> Table:
    header = ["Rated", *(f"{count:,} unrated" for count in UNRATED)]
    return Table(title, header, [[f"{n:,}", *row] for n, row in zip(RATED, rows, strict=True)])


def joint(model: AspectModel, activity: np.ndarray) -> np.ndarray:
    """P(u, i, r) in every cell. Every training set has all of its split's users and items."""
    users = model.user_factors * (activity / activity.sum())[:, None]
    by_item = model.item_factors.astype(np.float64)
    return users @ (by_item[:, None] * model.rating_probabilities).reshape(-1, model.aspects).T


def divergences() -> Iterator[Result | Table]:
    """From the model of all 80,000 ratings, averaged over the cells, as the paper's Figure 2."""

    def fitted(dataset: Dataset) -> np.ndarray:
        model = AspectModel(5, **LITERAL).fit(dataset)
        return joint(model, np.diff(dataset.purchases.indptr))

    curve = np.zeros(len(CELLS))
    for number, split in enumerate(splits(SPLITS)):
        whole = fitted(Dataset.of(split.pool))
        logs = np.log(whole)
        for place, cell in enumerate(CELLS):
            curve[place] += np.mean(whole * (logs - np.log(fitted(trained_on(*cell)[number][0]))))
    curve = curve.reshape(GRID) / SPLITS
    falling = int((np.diff(curve[:, 1:]) < 0).all(axis=1).sum())
    yield Result(
        "Literal aspect model: KL divergence falls from 1,000 to 40,000 unrated events",
        f"for {falling} of {len(RATED)} numbers of ratings",
        "the paper: for all",
        "all",
        falling == len(RATED),
    )
    text = [[f"{each * 1e7:.2f}" for each in row] for row in curve]
    yield grid("Mean KL divergence from the model of all ratings, 5 aspects, × 10⁷", text)


def diagnosis(model: AspectModel, split: Split, rated: int) -> list[float]:
    """Test and training MAE, the spread of the aspects' ratings, and skill at test purchases."""
    means = model.levels @ model.rating_probabilities
    spread = np.sqrt(model.shares @ (means - model.shares @ means) ** 2)
    users, items = model.users.find(split.test["user_id"]), model.items.find(split.test["item_id"])
    known = (users != UNKNOWN) & (items != UNKNOWN)
    by_item = model.item_factors[items[known]].astype(np.float64)
    lift = (model.user_factors[users[known]] * by_item).sum(axis=1) / (by_item @ model.shares)
    bits = np.log2((1 + lift) / 2).mean()  # half and half, since the model rules items out
    return [error(model, split.test), error(model, split.pool.head(rated)), spread, bits]


def drift(starts: int) -> Table:
    """Why unrated events hurt: what the aspects explain, with and without them."""
    cases = [
        ("literal", 4_000, 0, {}),
        ("literal", 4_000, 40_000, {}),
        ("literal", 24_000, 0, {}),
        ("literal", 24_000, 10_000, {}),
        ("literal", 24_000, 40_000, {}),
        ("unrated weight 0.01", 24_000, 40_000, {"unrated_weight": 0.01}),
        ("offsets", 24_000, 0, {"offsets": True}),
        ("offsets", 24_000, 40_000, {"offsets": True}),
    ]
    rows = []
    for name, rated, unrated, changes in cases:
        models = fits((rated, unrated), starts, aspects=5, **LITERAL | changes)
        means = np.mean([diagnosis(model, split, rated) for model, split in models], axis=0)
        rows.append([name, f"{rated:,}", f"{unrated:,}", *(f"{each:.3f}" for each in means)])
    header = ["Model", "Rated", "Unrated", "Test MAE", "Training MAE"]
    header += ["Spread of aspects' mean ratings", "Bits gained on test purchases"]
    return Table("What 5 aspects explain", header, rows)


def measure(runs: int) -> Iterator[Result | Table]:
    """The paper's protocol is five splits with five starts each: `--runs 5`."""
    yield from tables(runs)
    yield from divergences()
    yield drift(runs)
