"""A trial reading of files that have no settings yet, and the settings file that comes of it."""

import os
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from penchant.intake.errors import AmbiguityError, as_toml
from penchant.intake.ingestion import ingest, read_inputs
from penchant.intake.validation import clean_and_judge
from penchant.lake import Lake
from penchant.schemas.layers import DEFAULT_LAKE
from penchant.schemas.places import place
from penchant.schemas.quality import Quality
from penchant.schemas.settings import Settings
from penchant.schemas.usual_names import USUAL_NAMES

Fields = dict[str, Any]


@dataclass(eq=False)
class Survey:
    """Reads on past each ambiguity with its likeliest answer, and remembers the question."""

    sources: dict[str, list[Fields]]
    answers: dict[str, Fields] = field(default_factory=dict)
    questions: list[AmbiguityError] = field(default_factory=list)

    @property
    def settings(self) -> Settings:
        given = {table: own if table == "events" else own[0] for table, own in self.sources.items()}
        return Settings.model_validate(given | self.answers)

    def read(self) -> Quality:
        with tempfile.TemporaryDirectory() as folder:
            lake = Lake(Path(folder))
            while True:
                try:
                    inputs = read_inputs(ingest(self.settings, lake))
                    return clean_and_judge(inputs, self.settings, lake, None, Path(folder))
                except AmbiguityError as question:
                    self._assume(question)

    def _assume(self, question: AmbiguityError) -> None:
        section, key = question.setting.split(".")
        own = self.sources.get(section) or [self.answers.setdefault(section, {})]
        fields = own[question.source]
        if key in fields:  # a source's files differ, so no one answer fits them
            raise question
        fields[key] = next(iter(question.choices.values()))
        self.questions.append(question)

    def settings_file(self, quality: Quality, folder: Path) -> str:
        def from_there(path: str | Path) -> str:
            return Path(os.path.relpath(path, folder)).as_posix()

        lines = [
            "# Written by `penchant init`. Paths start from this file's folder.",
            "# Lines that are commented out show what was detected, or what you could set.",
            "",
            f"lake = {as_toml(from_there(DEFAULT_LAKE))}",
        ]
        for table, sources in self.sources.items():
            for position, source in enumerate(sources):
                path = source["path"]
                if isinstance(given := place(path), Path) and not given.is_absolute():
                    path = from_there(path)
                lines += ["", "[[events]]" if table == "events" else f"[{table}]"]
                lines += [f"path = {as_toml(path)}"]
                lines += self._source_lines(table, position, quality)
        lines += self._rating_lines(quality)
        lines += self._exclusion_lines(quality)
        return "\n".join(lines) + "\n"

    def _source_lines(self, table: str, position: int, quality: Quality) -> Iterator[str]:
        files = [each for each in quality.inputs if (each.table, each.source) == (table, position)]
        readings = [each.reading for each in files if each.reading.columns] or [files[0].reading]
        yield from self._question_lines(table, position)
        asked = self.sources[table][position]
        for column in (each for each in USUAL_NAMES[table] if each not in asked):
            headers = {reading.columns.get(column) for reading in readings}
            if headers == {None}:
                yield f'# {column} = ""  # none found'
            elif len(headers) == 1 and "columns" not in asked:
                yield f"{column} = {as_toml(headers.pop())}"
        for key in ("separator", "encoding", "sheet"):
            if key not in asked and (value := getattr(readings[0], key)):
                yield f"# {key} = {as_toml(value)}"
        if table == "events" and quality.profile.last_event:
            yield '# timezone = "UTC"  # of times that name none'
        if others := list(readings[0].others.values()):
            yield "# To choose the attributes yourself, from the further columns:"
            yield f"# attributes = {as_toml(others)}"

    def _question_lines(self, section: str, position: int = 0) -> Iterator[str]:
        for question in self.questions:
            owner, key = question.setting.split(".")
            if (owner, question.source) != (section, position):
                continue
            if question.is_suggestion:
                yield from _comment(f"CHECK: {question.finding} These names are a guess.")
                yield f"{key} = {as_toml(*question.choices.values())}"
                continue
            yield from _comment(f"CHOOSE: {question.finding} Runs stop until one line is in use:")
            for meaning, value in question.choices.items():
                yield f"# {key} = {as_toml(value)}  # {meaning}"

    def _rating_lines(self, quality: Quality) -> Iterator[str]:
        scale = quality.profile.rating_scale
        if scale or "ratings" in self.answers:
            yield from ("", "[ratings]", *self._question_lines("ratings"))
        if scale and scale[0] < scale[1]:
            yield f"# scale = [{scale[0]:g}, {scale[1]:g}]  # ratings outside it are quarantined"

    def _exclusion_lines(self, quality: Quality) -> Iterator[str]:
        yield from ("", "[exclude]", *self._question_lines("exclude"))
        yield "# What is not a product, such as postage, to leave out of training and lists:"
        yield f"# items = {as_toml([each.item_id for each in quality.ubiquitous_items])}"


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="# ")
