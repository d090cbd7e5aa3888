"""`penchant up`: the Prefect server, its UI and the nightly schedule."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from penchant.cli.options import ConfigOption, LakeOption
from penchant.cli.terminal import say
from penchant.errors import InputError


def up(
    config: ConfigOption = None,
    lake: LakeOption = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs a password.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 4200,
    name: Annotated[
        str, typer.Option(help="A prefix for the deployments' names, where shops share a server.")
    ] = "",
) -> None:
    """Start Prefect's server and UI, and run the pipeline on its schedule until stopped."""
    import asyncio

    from penchant.cli.server import lasting_server
    from penchant.schemas.layers import settings_file
    from penchant.schemas.settings import resolve

    settings, file = resolve(config, {"lake": lake}), settings_file(config)
    if not settings.events:
        raise InputError("No events are configured. Write a penchant.toml with `penchant init`.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), lasting_server(host, port) as address:
        from prefect.runner import Runner

        from penchant.flows.deployments import deployments

        # Not paused on shutdown, so that the schedule outlives a restart.
        runner = Runner(pause_on_shutdown=False)
        for deployment in deployments(file, settings, name):
            runner.add_deployment(deployment)
            say(f"Serving {deployment.full_name}")
        say(f"Nights start at '{settings.schedule.cron}', {settings.schedule.timezone}.")
        say(f"The Prefect UI is at {address}. Stop with Ctrl-C.")
        asyncio.run(runner.start())
    say("Stopped.")
