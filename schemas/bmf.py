"""Settings of the rating model."""

from penchant.schemas.section import Section


class BMFSettings(Section):
    """The rating model."""
