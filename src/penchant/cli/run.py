"""`penchant run` and `penchant demo`."""

from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.options import ConfigOption, LakeOption, open_lake
from penchant.cli.terminal import say
from penchant.errors import InputError
from penchant.schemas.layers import Layer, merged, parse_assignments, spelt_out

SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, as in als.factors=32."),
]


def run(
    config: ConfigOption = None,
    events: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Purchases or ratings: a file, folder or glob. Repeatable."
        ),
    ] = None,
    items: Annotated[str | None, typer.Option(metavar="FILE", help="The catalogue.")] = None,
    users: Annotated[str | None, typer.Option(metavar="FILE", help="The customers.")] = None,
    assignments: SetOption = None,
    promote: Annotated[
        bool, typer.Option("--promote", help="Promote an experiment too, if the gate passes it.")
    ] = False,
    lake: LakeOption = None,
) -> None:
    """Run the pipeline once. The exit status is 3 if the gate refuses the new version."""
    given = {
        "lake": lake,
        "events": [{"path": path} for path in events] if events else None,
        "items": {"path": items},
        "users": {"path": users},
    }
    _run_night(config, merged(spelt_out(parse_assignments(assignments or [])), given), promote)


def demo(
    size: Annotated[int, typer.Option(min=100, help="Order lines to simulate.")] = 50_000,
    seed: Annotated[int, typer.Option(min=0, help="Another seed makes another shop.")] = 0,
    assignments: SetOption = None,
    lake: LakeOption = None,
) -> None:
    """Run the whole pipeline on a simulated shop."""
    from penchant.operations.demo import write_demo

    store = open_lake(lake)
    config = write_demo(store, size, seed)
    say(f"The simulated shop's exports and settings are in {config.parent}")
    _run_night(
        config,
        spelt_out(parse_assignments(assignments or [])) | {"lake": str(store.root)},
        promote=False,
    )


def _run_night(config: Path | None, overrides: Layer, promote: bool) -> None:
    from penchant.cli.server import collect_garbage_rarely, silence_prefect, temporary_server
    from penchant.schemas.settings import resolve

    if not resolve(config, overrides).events:
        raise InputError("No events are configured. Give --events FILE, or run `penchant init`.")
    collect_garbage_rarely()
    with temporary_server() as is_starting:
        from penchant.cli.summary import print_summary
        from penchant.flows import nightly
        from penchant.intake.checks import load_great_expectations
        from penchant.schemas.overrides import Overrides

        if is_starting:
            load_great_expectations()  # takes as long as the wait for the server
        silence_prefect()
        lake = overrides.pop("lake", None)
        outcome = nightly(config, lake, Overrides(**overrides), promote)
        print_summary(outcome)
