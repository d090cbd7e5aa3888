"""Errors whose message is the whole story: the command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice

# Fuzzy matching is slow, and a suggestion is not worth a wait.
MOST_NAMES_COMPARED = 20_000


class PenchantError(Exception):
    """Something the user can put right."""


class InputError(PenchantError, ValueError):
    """A file, setting or argument cannot be used as given."""


class UnknownNameError(InputError):
    """An id, category, variable or version that does not exist, with the nearest that do."""

    @classmethod
    def among(cls, kind: str, name: object, known: Iterable[str]) -> "UnknownNameError":
        names = {each.casefold(): each for each in islice(known, MOST_NAMES_COMPARED)}
        nearest = get_close_matches(str(name).casefold(), names, n=3)
        shown = ", ".join(repr(names[each]) for each in nearest or islice(names, 8))
        hint = f"Nearest: {shown}." if nearest else f"Valid ones include {shown}."
        return cls(f"Unknown {kind} {name!r}. {hint if names else 'There are none.'}")


class RefusedError(PenchantError):
    """The gate refused tonight's version, and the current one stays."""


class LakeError(PenchantError):
    """The lake is empty, damaged or out of room."""


class NewerFormatError(LakeError):
    """A later release wrote this, so it must be neither read nor replaced."""


class StoreError(PenchantError):
    """The object store cannot be reached, or refuses. That says nothing of the lake in it."""


class ClusterError(PenchantError):
    """The Dask cluster cannot be reached, or cannot do the work."""


class WorkerLostError(ClusterError):
    """A worker went away with its shards, so the stage must begin again."""


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise PenchantError(
            f'{what} needs the {extra} extra. In Penchant\'s folder: pip install ".[{extra}]"'
        ) from None
