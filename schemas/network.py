"""Settings of the preference network."""

from penchant.schemas.section import Section


class NetworkSettings(Section):
    """The preference network."""
