"""Settings for running unattended: schedule, gate, retention, notification and cluster."""

import re
from datetime import datetime

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from penchant.schemas.section import Section, TimeZone

# The one check of the gate that nobody can overrule.
SOUND_OUTPUTS = "sound outputs"


class ScheduleSettings(Section):
    """When `penchant up` runs the nightly flow."""

    cron: str = "0 2 * * *"
    """Minute, hour, day of month, month and day of week."""
    timezone: TimeZone = "UTC"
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


class ClusterSettings(Section):
    """Where the heavy steps run."""

    address: str | None = None
    """A Dask scheduler, such as `tcp://10.0.0.5:8786`, or `local`. Default: this process."""

    @field_validator("address")
    @classmethod
    def _is_address(cls, address: str | None) -> str | None:
        scheduler = r"((tcp|tls)://)?([\w.-]+|\[[\da-f:]+\]):\d{1,5}"
        if address and not re.fullmatch(f"local|{scheduler}", address.strip().lower()):
            raise ValueError('give "local", or a scheduler as in tcp://10.0.0.5:8786')
        return address.strip().lower() if address else None
