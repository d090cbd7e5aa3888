"""Calls to a worker's shelf, from the driver or from another worker.

They use the request that Dask's own actor handles send. Those wait for ever if the worker dies or
a message cannot be read, whereas here each failure is raised.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from distributed.protocol import to_serialize

from penchant.errors import WorkerLostError

# Small enough for a message's memory to be reused by the next.
BYTES_PER_MESSAGE = 1 << 23


class Contact(NamedTuple):
    address: str
    shelf: str
    """The actor's key."""


@dataclass(frozen=True)
class Sealed:
    """Dask would turn the lists and tuples in a message into each other."""

    content: Any


def lost(address: str) -> WorkerLostError:
    return WorkerLostError(f"Contact with the Dask worker {address} was lost.")


async def ask(connections: Any, contact: Contact, method: str, *arguments: Any) -> Any:
    """`connections` is a client's or a worker's pool of them."""
    # One worker's question to another must not queue behind that one's own work.
    handler = "at_once" if method in ("rows", "fetch") else "in_turn"
    message = to_serialize(Sealed((method, arguments)))
    try:
        answer = await connections(contact.address).actor_execute(
            actor=contact.shelf, function=handler, args=[message], kwargs={}
        )
    except OSError:
        raise lost(contact.address) from None
    if answer["status"] != "OK":
        raise answer["exception"]
    return answer["result"].content


def pieces(span: slice, width: int) -> list[slice]:
    """Of a table's rows, one for each message."""
    size = max(BYTES_PER_MESSAGE // (4 * width), 1)
    return [slice(at, min(at + size, span.stop)) for at in range(span.start, span.stop, size)]
