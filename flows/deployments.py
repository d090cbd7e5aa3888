"""The two deployments that `penchant up` serves."""

from pathlib import Path
from typing import cast

from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from penchant.flows.night import nightly
from penchant.schemas.settings import Settings


def deployments(
    config: Path | None, settings: Settings, prefix: str = ""
) -> list[RunnerDeployment]:
    """Paths are absolute, because runs start in another folder."""
    prefix = f"{prefix}-" if prefix else ""
    parameters = {"config": config and str(config), "lake": str(settings.lake)}
    schedule = Cron(settings.schedule.cron, timezone=settings.schedule.timezone, slug="nightly")
    scheduled = nightly.to_deployment(
        f"{prefix}nightly",
        description="The scheduled night.",
        schedules=[schedule],
        concurrency_limit=1,
        parameters=parameters,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    ad_hoc = nightly.to_deployment(
        f"{prefix}experiment",
        description="Try other settings: makes a version and a comparison, promoted on request.",
        parameters=parameters,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    return cast(list[RunnerDeployment], [scheduled, ad_hoc])
