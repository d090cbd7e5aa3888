"""The report's charts. Each takes plain data, in which any number may be missing."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from penchant.report import words
from penchant.report.figures import (
    ACCENT,
    INK,
    MUTED,
    PALE_ACCENT,
    PLAIN,
    SECOND,
    as_svg,
    canvas,
    shortened,
)
from penchant.schemas.layers import flattened

ROW_HEIGHT = 40
LABEL_COLUMNS = 46
MOST_MARKED_POINTS = 40


@as_svg
def estimates(models: Mapping[str, Any], metric: str, pattern: str = ".3f") -> Axes:
    """A bar and an interval for each model. The first is ours."""
    value, low, high = np.array(
        [[each[metric][key] for each in models.values()] for key in ("value", "low", "high")], float
    )
    axes = _rows([words.model(name) for name in models], [words.number(x, pattern) for x in value])
    places = np.arange(len(models))
    axes.barh(places, value, 0.3, color=[ACCENT, *[PLAIN] * (len(models) - 1)])
    middle, reach = (low + high) / 2, (high - low) / 2
    axes.errorbar(middle, places, xerr=reach, fmt="none", color=INK, elinewidth=1.2, capsize=3)
    axes.set_xlim(0, 1.02 * np.nanmax([*value, *high, 1e-9]))
    return axes


@as_svg
def largest(
    values: Mapping[str, float], pattern: str, stressed: Collection[str] = (), most: int = 8
) -> Axes:
    """Bars for the largest values, in order."""
    names = sorted(values, key=values.__getitem__, reverse=True)[:most]
    axes = _rows(names, [pattern.format(values[name]) for name in names])
    colours = [ACCENT if name in stressed or not stressed else PLAIN for name in names]
    axes.barh(range(len(names)), [values[name] for name in names], 0.3, color=colours)
    axes.set_xlim(0, max(values[names[0]], 1e-9))
    return axes


@as_svg
def spreads(categories: pl.DataFrame, prefers_at: float) -> Axes:
    """How the probability of preferring each category varies between customers."""
    medians = [f"{each:.0%}" for each in categories["median"]]
    axes = _rows(categories["category"].to_list(), medians, bottom=24)
    places = np.arange(categories.height)
    axes.hlines(places, 0, 1, "#f0f2f6", linewidth=9)
    axes.hlines(places, categories["low"], categories["high"], PALE_ACCENT, linewidth=9)
    axes.vlines([prefers_at] * len(places), places - 0.2, places + 0.2, SECOND, linewidth=1.5)
    axes.plot(categories["median"], places, "o", color=ACCENT, clip_on=False)
    axes.set_xlim(0, 1)
    axes.set_xticks([0, 0.5, 1], ["0%", "50%", "100%"])
    first, _, last = axes.get_xticklabels()
    first.set_horizontalalignment("left")
    last.set_horizontalalignment("right")
    return axes


@as_svg
def daily_events(counts: Mapping[date, int]) -> Axes:
    first, last = min(counts), max(counts)
    days = [first + timedelta(n) for n in range((last - first).days + 1)]
    axes = _plot(190, "{x:,.0f}", whole=True)
    heights = [counts.get(day, 0) for day in days]
    axes.stairs(heights, np.arange(len(days) + 1) - 0.5, fill=True, color=ACCENT)
    _label_some(axes, [f"{day.day} {day:%b}" for day in days])
    return axes


@as_svg
def rating_counts(counts: Sequence[tuple[float, int]]) -> Axes:
    axes = _plot(190, "{x:,.0f}", whole=True)
    axes.bar(range(len(counts)), [count for _, count in counts], 0.7, color=ACCENT)
    _label_some(axes, [f"{level:g}" for level, _ in counts], most=11)
    return axes


@as_svg
def reliability(bins: Sequence[Mapping[str, float]]) -> Axes:
    """What happened against what was stated. A dot's area is its number of outcomes."""
    stated, observed, count = (
        np.array([each[key] for each in bins], float) for key in ("stated", "observed", "count")
    )
    axes = _plot(290, "{x:.0%}", "stated probability")
    axes.plot([0, 1], [0, 1], "--", color=MUTED, linewidth=1)
    axes.plot(stated, observed, color=PALE_ACCENT)
    axes.scatter(stated, observed, 8 + 130 * count / count.max(), ACCENT, zorder=3, clip_on=False)
    axes.set(xlim=(0, 1.02), ylim=(0, 1))
    axes.xaxis.set_major_formatter("{x:.0%}")
    return axes


@as_svg
def progress(objectives: Sequence[float | None]) -> Axes:
    """The gain over the first iteration, since an objective's own size says nothing."""
    values = np.array(objectives, float)
    gains = (values - values[0]) / (abs(values[0]) or 1)
    axes = _plot(190, "{x:.3g}%", "iteration")
    _line(axes, 100 * gains, ACCENT)
    _label_some(axes, [str(n + 1) for n in range(len(values))])
    return axes


@as_svg
def nights(trend: Sequence[Mapping[str, Any]], lines: Mapping[str, str], pattern: str) -> Axes:
    """Up to two lines, by dotted key and name. From zero, so that noise is not seen as change."""
    axes = _plot(220, pattern, top=30)
    figures = [dict(flattened(night)) for night in trend]
    for (key, name), colour in zip(lines.items(), (ACCENT, SECOND), strict=False):
        values = [night.get(key) for night in figures]
        _line(axes, np.array(values, float), colour, name)
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    _label_some(axes, [words.day(night["data_through"]) or "undated" for night in trend], most=3)
    return axes


def _rows(labels: Sequence[str], values: Sequence[str], bottom: float = 0) -> Axes:
    """Each label goes above its row, where a long one has room even on a phone."""
    axes = canvas(ROW_HEIGHT * len(labels) + bottom, bottom=bottom)
    axes.set(ylim=(len(labels) - 0.72, -0.66), xticks=[], yticks=[])
    axes.spines["bottom"].set_visible(False)
    across = axes.get_yaxis_transform()
    for row, (label, value) in enumerate(zip(labels, values, strict=True)):
        axes.text(0, row - 0.28, shortened(label, LABEL_COLUMNS), transform=across)
        axes.text(1, row - 0.28, value, transform=across, ha="right", color=MUTED)
    return axes


def _plot(
    height: float, pattern: str, label: str = "", top: float = 10, whole: bool = False
) -> Axes:
    axes = canvas(height, left=60, bottom=44 if label else 26, top=top)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
    axes.yaxis.set_major_formatter(pattern)
    axes.set_xlabel(label)
    axes.grid(axis="y")
    return axes


def _line(axes: Axes, values: np.ndarray, colour: str, label: str = "") -> None:
    known = np.flatnonzero(np.isfinite(values))
    few = len(known) <= MOST_MARKED_POINTS
    style = {"marker": "o", "markersize": 4} if few else {"linewidth": 1.3}
    axes.plot(known, values[known], color=colour, label=label, clip_on=False, **style)


def _label_some(axes: Axes, labels: Sequence[str], most: int = 5) -> None:
    """Name evenly spaced positions, which stay clear of the edges."""
    step = -(-len(labels) // most)
    places = range((step - 1) // 2, len(labels) - step // 4, step)
    axes.set_xticks(places, [labels[each] for each in places])
    margin = max(0.5, 0.02 * len(labels))
    axes.set_xlim(-margin, len(labels) - 1 + margin)
