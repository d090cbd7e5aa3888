"""Settings of the aspect model."""

from pydantic import Field

from penchant.schemas.section import Section


class AspectSettings(Section):
    """The aspect model, whose aspects are the segments."""

    aspects: int | None = Field(None, ge=1, le=256)
    """How many aspects there are. Default: chosen on validation."""
    unrated_weight: float | None = Field(None, ge=0.001, le=10)
    """What an unrated purchase counts for beside a rated one. Default: chosen on validation."""
    smoothing: float | None = Field(None, ge=0, le=1000)
    """Purchases added to each user and item, evenly over aspects. Default: chosen on validation."""
    tempering: float | None = Field(None, ge=0.5, le=1)
    """Below 1, purchases are shared out less decisively. Default: chosen on validation."""
    offsets: bool = True
    """Take users' generosity and items' reputation out of the ratings that the aspects explain."""
    cap_accounts: bool = True
    """Limit the weight of the few accounts that buy far more than the rest."""
    random_start: bool = False
    """Start EM at random, as the paper does, not from clusters of items bought together."""
    iterations: int = Field(100, ge=1, le=100_000)
    """The most iterations of EM."""
    tolerance: float = Field(1e-5, ge=0, lt=1)
    """EM stops once its objective changes by less than this share."""
