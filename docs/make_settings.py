"""Write settings.md from the schema: `python docs/make_settings.py`."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from penchant.schemas.settings import Settings, section_of
from penchant.schemas.sources import Source

INTRODUCTION = """\
# Settings

<!-- Generated from schemas/ by docs/make_settings.py. -->

Each layer changes just the fields that it gives. From strongest to weakest:

| Layer | Example |
|---|---|
| Flow parameters and `--set` | `--set als.factors=32`, `--set 'lists.block.ids=["POST"]'` |
| Environment | `PENCHANT_ALS__FACTORS=32`, `PENCHANT_LAKE=/srv/lake` |
| `penchant.toml`, or the file given by `--config` | `[als]` then `factors = 32` |
| Defaults | below |

An unknown key is refused, in every layer. Paths in a settings file start from its folder, and
others from the working folder. Files given in place of the configured `events` are read with the
same settings, where there is one configured source or as many as files.
"""


def row(name: str, field: FieldInfo) -> str:
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    shown = "" if default is None else f"`{json.dumps(to_jsonable_python(default))}`"
    cells = (f"`{name}`", "required" if field.is_required() else shown, field.description or "")
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def table(title: str, about: str | None, fields: dict[str, FieldInfo]) -> Iterator[str]:
    plain = [row(name, each) for name, each in fields.items() if not section_of(each.annotation)]
    header = ["| Setting | Default | Meaning |", "|---|---|---|"]
    yield "\n".join([f"## {title}\n", *([f"{about}\n"] if about else []), *header, *plain]) + "\n"


def sections(section: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        if inner := section_of(field.annotation):
            shared = Source.model_fields if issubclass(inner, Source) else {}
            own = {key: each for key, each in inner.model_fields.items() if key not in shared}
            yield from table(f"`{prefix}{name}`", field.description or inner.__doc__, own)
            yield from sections(inner, f"{prefix}{name}.")


def page() -> str:
    top = table("Top level", None, Settings.model_fields)
    sources = table("Every source: `events`, `items`, `users`", Source.__doc__, Source.model_fields)
    return "\n".join([INTRODUCTION, *top, *sources, *sections(Settings)])


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page(), encoding="utf-8")
