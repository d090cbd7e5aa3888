"""The network as boxes and arrows, with each variable in the same place before and after."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from penchant.preference.fitting import Diagnostics
from penchant.preference.variables import PREFERENCE, Layout
from penchant.report.figures import ACCENT, INK, MUTED, WIDTH, canvas, columns_of, shortened

ROW_HEIGHT, BOX_HEIGHT = 60, 26
MOST_ABREAST = 3
NAME_COLUMNS, COLUMN_WIDTH, PADDING = 15, 7, 14
BENDS = (0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45, 0.6, -0.6)
CONTEXT_FILL, RESPONSE_FILL = "#e9ecf2", "#fbe6d0"


class Diagram:
    """Context at the top, parents above their children; then the latent; then the responses."""

    def __init__(self, diagnostics: Diagnostics, layout: Layout) -> None:
        before, after = diagnostics.edges_before, diagnostics.edges
        self.responses, self.before, self.after = layout.responses, before, after
        rows = [*_generations(layout.context, [*before, *after]), [PREFERENCE], layout.responses]
        rows = [row[n : n + MOST_ABREAST] for row in rows for n in range(0, len(row), MOST_ABREAST)]
        self.height = ROW_HEIGHT * (len(rows) - 1) + BOX_HEIGHT + PADDING
        self.centres = {
            name: np.array([_across(row, name, depth), self._down(depth)])
            for depth, row in enumerate(rows)
            for name in row
        }
        self.labels = {name: shortened(name, NAME_COLUMNS) for name in self.centres}
        self.sizes = {
            name: np.array([COLUMN_WIDTH * columns_of(label)[-1] + PADDING, BOX_HEIGHT])
            for name, label in self.labels.items()
        }

    def draw(self, with_latent: bool) -> Axes:
        axes = canvas(self.height)
        axes.set(xlim=(0, WIDTH), ylim=(0, self.height))
        axes.set_axis_off()
        names = [name for name in self.centres if with_latent or name != PREFERENCE]
        boxes = {name: self._box(axes, name) for name in names}
        for parent, child in self.after if with_latent else self.before:
            others = [name for name in names if name not in (parent, child)]
            bend = min(BENDS, key=lambda bend: self._collisions(parent, child, bend, others))
            arrow = FancyArrowPatch(
                *(tuple(self.centres[name]) for name in (parent, child)),
                patchA=boxes[parent],
                patchB=boxes[child],
                connectionstyle=f"arc3,rad={bend}",
                arrowstyle="-|>",
                mutation_scale=13,
                color=ACCENT if PREFERENCE in (parent, child) else MUTED,
            )
            axes.add_artist(arrow)
        return axes

    def _down(self, depth: int) -> float:
        return self.height - (BOX_HEIGHT + PADDING) / 2 - ROW_HEIGHT * depth

    def _box(self, axes: Axes, name: str) -> FancyBboxPatch:
        centre, size, is_latent = self.centres[name], self.sizes[name], name == PREFERENCE
        fill = ACCENT if is_latent else RESPONSE_FILL if name in self.responses else CONTEXT_FILL
        corner, shape = tuple(centre - size / 2), "round,pad=0,rounding_size=8"
        box = FancyBboxPatch(corner, size[0], size[1], boxstyle=shape, color=fill, zorder=2)
        axes.add_artist(box)
        ink = "white" if is_latent else INK
        axes.text(centre[0], centre[1] - 4, self.labels[name], ha="center", color=ink)
        return box

    def _collisions(self, parent: str, child: str, bend: float, others: list[str]) -> int:
        """How many points of an arrow with this bend lie in another box or off the picture."""
        start, end = self.centres[parent], self.centres[child]
        control = (start + end) / 2 + bend * (end - start)[::-1] * [1, -1]
        along = np.linspace(0, 1, 40)[:, None]
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * control + along**2 * end
        centres, sizes = (
            np.reshape([each[name] for name in others], (-1, 1, 2))
            for each in (self.centres, self.sizes)
        )
        hidden = (np.abs(curve - centres) < sizes / 2 + 5).all(axis=2)
        return int(hidden.sum() + ((curve < 0) | (curve > [WIDTH, self.height])).sum())


def _generations(names: list[str], edges: list[tuple[str, str]]) -> list[list[str]]:
    rows, waiting = [], names
    while waiting:
        children = {child for parent, child in edges if parent in waiting}
        rows.append([name for name in waiting if name not in children])
        waiting = [name for name in waiting if name in children]
    return rows


def _across(row: list[str], name: str, depth: int) -> float:
    """Lone boxes zigzag, which leaves room for the arrows that pass them."""
    if len(row) == 1 and name != PREFERENCE:
        return WIDTH * (0.7 if depth % 2 else 0.3)
    return WIDTH * (row.index(name) + 0.5) / len(row)
