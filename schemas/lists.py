"""Settings of the recommendation lists."""

from penchant.schemas.section import Section


class ListSettings(Section):
    """The recommendation lists."""
