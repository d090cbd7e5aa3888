"""Settings of the implicit ALS model."""

from pydantic import Field

from penchant.schemas.section import Section


class ALSSettings(Section):
    """The implicit ALS model."""

    factors: int | None = Field(None, ge=1, le=1024)
    """The length of each user's and item's vector. Default: chosen on validation."""
    alpha: float | None = Field(None, ge=0, le=10_000)
    """Confidence in a pair is 1 + alpha × log2(1 + purchases). Default: chosen on validation."""
    regularization: float | None = Field(None, ge=1e-6, le=1e6)
    """The penalty on the squares of the factors. Default: chosen on validation."""
    frequency_scaling: float = Field(0, ge=0, le=1)
    """Multiply each user's and item's penalty by its mean confidence to this power."""
    iterations: int = Field(10, ge=1, le=10_000)
    """How often the users and the items are solved in turn."""
