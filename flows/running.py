"""How a night begins and ends: its settings, its hold on the lake, its state and who is told."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from prefect import State
from prefect.blocks.core import Block
from prefect.client.schemas import FlowRun
from prefect.runtime import deployment
from prefect.settings import get_current_settings
from prefect.states import Completed, Failed

from penchant.cluster import working_on
from penchant.errors import InputError, PenchantError, RefusedError
from penchant.lake import Lake
from penchant.lake.versions import open_version
from penchant.lake.writing import writing
from penchant.operations.forgetting import finish_forgetting
from penchant.operations.plan import Outcome
from penchant.schemas.layers import Layer, anchored, lake_folder
from penchant.schemas.overrides import Overrides
from penchant.schemas.settings import Settings, experimental, resolve
from penchant.tasks.stage import keeping_journal


@contextmanager
def open_night(
    config: Path | None, lake: Path | str | None, overrides: Overrides | None
) -> Iterator[tuple[Settings, dict[str, Any]]]:
    """Reach the cluster and hold the lake. Yields the settings, and any experiment's overrides."""
    given = _given(config, lake, overrides.model_dump(exclude_none=True) if overrides else {})
    settings = resolve(config, given)
    if settings.notify.block:
        _notification_block(settings.notify.block)  # found wanting now, not when it is needed
    store = Lake.at(settings.lake)
    with keeping_journal(), working_on(settings.cluster.address, store), writing(store):
        finish_forgetting(store)
        yield settings, experimental(config, given)


def ending(outcome: Outcome) -> Outcome:
    """The flow run's state, named after the decision. A caller gets the outcome or the error."""
    name, message = outcome.decision.fate.capitalize(), outcome.decision.sentence
    if outcome.decision.fate == "refused":
        error = RefusedError(f"{message} The report is {outcome.version.report}")
        return cast(Outcome, Failed(name=name, message=message, data=error))
    return cast(Outcome, Completed(name=name, message=message, data=outcome))


def notify(flow: Any, flow_run: FlowRun, state: State) -> None:
    """Tell the configured block of a failed, crashed or refused night."""
    if name := _block_to_tell(flow_run.parameters):
        ui = get_current_settings().ui_url
        link = f"\n{ui}/runs/flow-run/{flow_run.id}" if ui and flow_run.deployment_id else ""
        subject = f"Penchant run {flow_run.name}: {state.name}"
        _notification_block(name).notify(f"{subject}. {state.message}{link}", subject)


def _given(config: Path | str | None, lake: Path | str | None, overrides: Layer) -> Layer:
    # A deployment's run starts in a scratch folder, which no relative path can have meant.
    folder = Path(config).parent if config and deployment.id else Path.cwd()
    return anchored(overrides | {"lake": lake}, folder)


def _block_to_tell(parameters: dict[str, Any]) -> str | None:
    config, lake = parameters.get("config"), parameters.get("lake")
    wanted = {"notify": (parameters.get("overrides") or {}).get("notify")}
    try:
        return resolve(config and Path(config), wanted).notify.block
    except InputError:
        # Broken settings may be the very failure, so ask the last night that worked.
        with suppress(PenchantError):
            return open_version(Lake.at(lake_folder(lake))).manifest["settings"]["notify"]["block"]
    return None


def _notification_block(name: str) -> Any:
    try:
        block = Block.load(name)
    except ValueError:
        raise InputError(f"notify.block is {name!r}, and Prefect has no such block.") from None
    if not hasattr(block, "notify"):
        raise InputError(f"notify.block is {name!r}, which is not a notification block.")
    return block
