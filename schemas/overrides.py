"""The settings as flow parameters, where every field left empty changes nothing.

The Prefect UI submits each field with its default, and a partial value replaces a whole nested
parameter. So here every default is None, and what is given is laid over the settings file.
"""

from typing import TYPE_CHECKING, Annotated, Any, get_origin

from pydantic import BaseModel, Field, create_model

from penchant.schemas.section import Section
from penchant.schemas.settings import Settings, section_of

# The lake is a parameter of its own.
NOT_OVERRIDDEN = {"lake"}


def _optional(section: type[BaseModel], left_out: set[str]) -> type[Section]:
    fields: dict[str, Any] = {}
    for name, field in section.model_fields.items():
        if name in left_out:
            continue
        inner = section_of(field.annotation)
        kind: Any = (
            Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
        )
        if inner:
            kind = _optional(inner, set())
            kind = list[kind | str] if get_origin(field.annotation) is list else kind
            kind = kind | str if field.default is None else kind
        description = field.description or (inner.__doc__ if inner else None)
        fields[name] = (kind | None, Field(None, title=name, description=description))
    return create_model(section.__name__, __base__=Section, **fields)


if TYPE_CHECKING:
    Overrides = Section
else:
    Overrides = _optional(Settings, NOT_OVERRIDDEN)
