"""The clean items and users tables."""

import re
from dataclasses import dataclass, field

import polars as pl

from penchant.dataset.frames import as_catalogue
from penchant.errors import InputError, UnknownNameError
from penchant.intake.attributes import LeftOutError, Preparer, as_lists, categories_from_flags
from penchant.intake.descriptions import Descriptions
from penchant.intake.events import CleanEvents
from penchant.intake.headers import snake_case
from penchant.intake.information import VALUE, early_pairs, information
from penchant.intake.numbers import has_decimal_point
from penchant.intake.tables import OTHER
from penchant.schemas.columns import CATEGORY, EVENTS, ITEMS, TITLE, USERS
from penchant.schemas.limits import MOST_ATTRIBUTES, MOST_CATEGORIES
from penchant.schemas.quality import Column, Table
from penchant.schemas.sources import YEAR_IN_BRACKETS, ProductSource
from penchant.schemas.usual_names import RELEASE

ERA = "era"
# Names that the models give their own columns and variables.
RESERVED = {*EVENTS, *ITEMS, "user", "item", "preference", "weight"}


@dataclass(eq=False)
class Catalogue:
    """Builds a table, and keeps a note on each column."""

    name: Table
    described: Descriptions
    attributes: dict[str, tuple[pl.Series, str]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    def build(self, events: CleanEvents) -> pl.DataFrame:
        cells = self.described.cells
        further = cells.select(
            pl.selectors.starts_with(OTHER).name.map(lambda name: name.removeprefix(OTHER))
        )
        own = cells.drop(CATEGORY, pl.selectors.starts_with(OTHER), strict=False)
        self.left_out |= self.described.left_out
        further = self._as_chosen(further)
        if self.name == "items":
            own = own.with_columns(pl.col(f"^{TITLE}$").str.normalize("NFC"))
            further = self._take_category(further)
            self._take_era(own)
        self._take_attributes(further)
        self._keep_most_informative(own.to_series(), events)
        columns = [values.alias(name) for name, (values, _) in sorted(self.attributes.items())]
        key = own.columns[0]
        table = own.with_columns(*columns, listed=self.described.tally is not None)
        unlisted = events.ids[key].to_frame().join(own, on=key, how="anti")
        table = pl.concat([table, unlisted.with_columns(listed=False)], how="diagonal")
        return as_catalogue(table.sort(key), ITEMS if self.name == "items" else USERS)

    @property
    def used(self) -> list[Column]:
        notes = sorted((name, note) for name, (_, note) in self.attributes.items())
        return [Column(table=self.name, name=name, note=note) for name, note in notes]

    @property
    def unused(self) -> list[Column]:
        notes = self.left_out.items()
        return [Column(table=self.name, name=name, note=note) for name, note in notes]

    @property
    def _chosen(self) -> set[str] | None:
        lists = [
            each.attributes for each in self.described.raw.sources if each.attributes is not None
        ]
        return {snake_case(name) for names in lists for name in names} if lists else None

    def _as_chosen(self, further: pl.DataFrame) -> pl.DataFrame:
        raw, chosen = self.described.raw, self._chosen
        codes = {snake_case(name) for source in raw.sources for name in source.codes}
        if unknown := ((chosen or set()) | codes) - raw.others.keys():
            raise UnknownNameError.among(f"column of the {raw.name}", min(unknown), raw.others)
        unwanted = (
            [] if chosen is None else [name for name in further.columns if name not in chosen]
        )
        self.left_out |= dict.fromkeys(unwanted, f"it is not in {raw.name}.attributes")
        return further.drop(unwanted)

    def _take_category(self, further: pl.DataFrame) -> pl.DataFrame:
        raw, source = self.described.raw, self._product_source
        if CATEGORY in self.described.cells.columns:
            cells, origin = self.described.cells[CATEGORY], ""
        elif source.category is None and (found := categories_from_flags(further, raw.others)):
            cells, origin = found[0], f", from {len(found[1])} columns of flags"
            further = further.drop(found[1])
        else:
            return further
        lists = as_lists(cells.alias(CATEGORY), source.list_separator)
        names = lists.explode().drop_nulls().unique()
        if len(names) > MOST_CATEGORIES:
            raise InputError(
                f"The category column has {len(names):,} different values; the limit is "
                f'{MOST_CATEGORIES:,}. Set {raw.name}.category to another column, or to "".'
            )
        note = f"{len(names):,} {'category' if len(names) == 1 else 'categories'}{origin}"
        for mark in ";,":
            if not (lists.list.len() > 1).any() and names.str.contains(mark).sum() > len(names) / 3:
                note += f'; if "{mark}" separates several, set {raw.name}.list_separator'
        self.attributes[CATEGORY] = lists, note
        return further

    def _take_era(self, own: pl.DataFrame) -> None:
        source = self._product_source
        if TITLE in own.columns and source.year_pattern and ERA not in self.described.raw.others:
            years = own[TITLE].str.extract(source.year_pattern).cast(pl.Float64, strict=False)
            is_asked_for = source.year_pattern != YEAR_IN_BRACKETS
            if years.count() > (0 if is_asked_for else own[TITLE].count() / 2):
                self.attributes[ERA] = years, "the year in the title"

    def _take_attributes(self, further: pl.DataFrame) -> None:
        raw = self.described.raw
        point = all(has_decimal_point(raw.sources[each.source], each.reading) for each in raw.files)
        for cells in further:
            file = next(each for each in raw.files if cells.name in each.reading.others)
            preparer = Preparer(raw.sources[file.source], raw.name, point, self._chosen or set())
            try:
                if ERA in self.attributes and re.search(RELEASE, cells.name):
                    raise LeftOutError("the year in the title says the same")
                values, note = preparer.prepare(cells)
            except LeftOutError as reason:
                self.left_out[cells.name] = str(reason)
            else:
                is_taken = values.name in RESERVED or values.name in self.attributes
                prefix = f"{self.name.removesuffix('s')}_" if is_taken else ""
                self.attributes[prefix + values.name] = values, note

    def _keep_most_informative(self, ids: pl.Series, events: CleanEvents) -> None:
        names = sorted(self.attributes.keys() - {CATEGORY})
        if len(names) <= MOST_ATTRIBUTES or self._chosen is not None:
            return
        pairs = early_pairs(events.sample())
        scores = {
            name: information(pl.DataFrame([ids, self.attributes[name][0].alias(VALUE)]), pairs)
            for name in names
        }
        for name in sorted(names, key=lambda name: -scores[name])[MOST_ATTRIBUTES:]:
            del self.attributes[name]
            self.left_out[name] = f"{MOST_ATTRIBUTES} other attributes say more about the events"

    @property
    def _product_source(self) -> ProductSource:
        raw = self.described.raw
        describing = (each for each in raw.files if each.reading.columns.keys() & {TITLE, CATEGORY})
        source = raw.sources[next(describing, raw.files[0]).source]
        assert isinstance(source, ProductSource)
        return source
