"""The simulated shop's exports and settings, in a folder beside the demo's lake."""

from pathlib import Path

from penchant.errors import InputError
from penchant.lake import Lake
from penchant.lake.versions import readable_versions
from penchant.schemas.layers import SETTINGS_FILE
from penchant.simulate import simulate_shop

FOLDER = "penchant_demo"
HEADING = "# A simulated shop. `penchant demo` writes this folder anew each time.\n"
SETTINGS = """
simulated = true
events = ["events.csv"]
items = "items.csv"
users = "users.csv"

[validation]
accept_changes = true  # another size or seed is another shop
"""


def write_demo(lake: Lake, events: int, seed: int) -> Path:
    """Return the settings file."""
    if any(not each.is_simulated for each in readable_versions(lake)):
        raise InputError(
            f"{lake.root} holds real data. Give the demo a lake of its own with --lake."
        )
    beside = lake.root.parent if isinstance(lake.root, Path) else Path.cwd()
    config = beside / FOLDER / SETTINGS_FILE
    is_ours = config.is_file() and config.read_bytes().startswith(HEADING.encode())
    if any(config.parent.glob("*")) and not is_ours:
        raise InputError(f"The demo would overwrite {config.parent}. Move it, or use --lake.")
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(HEADING + SETTINGS, encoding="utf-8", newline="\n")
    simulate_shop(events, seed).write(config.parent)
    return config
