"""Settings of the rating model."""

from pydantic import Field

from penchant.schemas.section import Section


class BMFSettings(Section):
    """The rating model. It samples its own penalties, so nothing here needs tuning."""

    factors: int | None = Field(None, ge=1, le=512)
    """Taste dimensions; by default as many as the ratings per user and item can support."""
    sweeps: int | None = Field(None, ge=1, le=100_000)
    """Gibbs sweeps; by default as many as a fixed budget of work allows."""
    purchase_factors: int = Field(48, ge=0, le=512)
    """Dimensions of who bought what that inform the priors; 0 leaves them out."""
    biases: bool = True
    """Give each user and item a bias; without them this is Bayesian PMF."""
