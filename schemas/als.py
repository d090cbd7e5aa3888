"""Settings of the implicit ALS model."""

from penchant.schemas.section import Section


class ALSSettings(Section):
    """The implicit ALS model."""
