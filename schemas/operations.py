"""Settings for running unattended: schedule, gate, retention and notification."""

from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from penchant.schemas.section import Section

# The one check of the gate that nobody can overrule.
SOUND_OUTPUTS = "sound outputs"


class ScheduleSettings(Section):
    """When `penchant up` runs the nightly flow."""

    cron: str = "0 2 * * *"
    """Minute, hour, day of month, month and day of week."""
    timezone: str = "UTC"
    """An IANA time zone, such as `Europe/London`."""

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        if len(cron.split()) != 5:
            raise ValueError("a cron expression has five fields, as in '0 2 * * *'")
        try:
            CronSim(cron, datetime.now())
        except CronSimError as error:
            raise ValueError(f"not a cron expression ({error})") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_timezone(cls, timezone: str) -> str:
        try:
            return ZoneInfo(timezone).key
        except (KeyError, OSError):
            raise ValueError("not an IANA time zone, such as 'Europe/London'") from None


class GateSettings(Section):
    """What a version must pass to be promoted."""

    margin: float = Field(0.02, ge=0, le=1)
    """Refuse when NDCG@10 is below a rival's by more than this share, with 95% confidence."""
    least_users: int = Field(50, ge=2)
    """With fewer test users than this, comparisons are inconclusive."""
    least_lift_kept: float = Field(0.5, ge=0, le=1)
    """Refuse when the gain over popularity falls under this share of recent nights' gain."""
    most_rewritten: float = Field(0.2, ge=0, le=1)
    """Refuse when more than this share of the current version's history is gone or changed."""
    least_overlap: float = Field(0.05, ge=0, le=1)
    """Refuse when the published lists keep less than this share of the evaluated ones."""


class RetentionSettings(Section):
    """What the lake keeps. The current version and the one before it always stay."""

    versions: int = Field(7, ge=1)
    """How many of the newest versions to keep."""


class NotifySettings(Section):
    """Who hears of a failed, crashed or refused night."""

    block: str | None = Field(None, pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")
    """A Prefect notification block as `type/name`, such as `slack-webhook/data-team`."""
