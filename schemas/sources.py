"""Settings that say where the data is and how to read it."""

from penchant.schemas.section import Section


class Source(Section):
    path: str
    """A file, a folder or a glob."""


class RatingSettings(Section):
    liked: float | None = None
    """The lowest rating that means liking. Default: three quarters of the way up the scale."""


class ValidationSettings(Section):
    """What the data must look like for a run to go on."""
