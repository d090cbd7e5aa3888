"""Settings of the preference network."""

from pydantic import Field

from penchant.schemas.section import Section


class NetworkSettings(Section):
    """The preference network."""

    prefers_at: float = Field(0.67, gt=0, lt=1)
    """A user prefers a category when its probability reaches this."""
    most_categories: int = Field(50, ge=1, le=10_000)
    """Publish at most this many categories for a user: those of most interest to them."""
    threshold: float | None = Field(None, ge=0, le=10)
    """Join two nodes that share more than this many bits. Default: use a G-test."""
    significance: float = Field(1e-4, gt=0, lt=1)
    """The G-test joins two nodes when its p-value is below this."""
    order: list[str] = Field(default_factory=list, max_length=100)
    """Attributes that come first in the network, in this order, and are never left out."""
    most_attributes: int = Field(6, ge=0, le=12)
    """Keep this many of the user and item attributes: those that carry most information."""
    most_states: int = Field(24, ge=2, le=1000)
    """Pool an attribute's rarer values, so that its node has at most this many states."""
    most_cells: int = Field(20_000, ge=100, le=1_000_000)
    """No node gets parents that would take its table over this many cells."""
    most_events: int = Field(250_000, ge=100)
    """Fit the tables on a seeded sample of at most this many rated events, and as many unrated."""
    sweeps: int = Field(200, ge=4, le=1_000_000)
    """Gibbs sweeps in each chain."""
    chains: int = Field(4, ge=1, le=64)
    """Gibbs chains for each distinct evidence."""
