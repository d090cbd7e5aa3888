"""How a value reads in a table for people."""

from typing import Any


def cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.3f}"
        case int():
            return f"{value:,}"
        case list():
            return ", ".join(map(cell, value))
    return str(value).replace("\n", " ")
