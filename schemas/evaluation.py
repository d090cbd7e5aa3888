"""Settings of the split, the tuning and the evaluation."""

from typing import Literal

from pydantic import Field

from penchant.schemas.section import Section

SplitMethod = Literal["time", "per_user", "random"]


class SplitSettings(Section):
    """How events are held out for validation and test."""

    method: SplitMethod | None = None
    """Default: `time` if enough test users have a history, else `per_user`; undated: `random`."""
    test_share: float = Field(0.1, gt=0, le=0.4)
    """The share of events held out for the test."""
    validation_share: float = Field(0.1, gt=0, le=0.4)
    """The share of events, before the test's, held out for tuning."""
    days: float | None = Field(None, gt=0, le=3650)
    """With the `time` method, hold out this many days for each, in place of the shares."""


class TuningSettings(Section):
    """The automatic choice of whatever model settings are left unset."""

    trials: int = Field(12, ge=1, le=500)
    """The most fits that the search for one model's settings may take."""
    reuse_within: float = Field(0.2, ge=0)
    """Keep the last choice until events, users or items have changed by this share. 0: never."""


class EvaluationSettings(Section):
    """How the models are scored on the test events."""

    most_users: int = Field(10_000, ge=1)
    """Score the lists of a seeded sample of at most this many held-out users."""
    resamples: int = Field(1000, ge=10, le=100_000)
    """Bootstrap resamples behind each interval."""
