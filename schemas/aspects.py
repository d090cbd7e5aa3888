"""Settings of the aspect model."""

from penchant.schemas.section import Section


class AspectSettings(Section):
    """The aspect model."""
