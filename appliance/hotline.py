"""How the console talks to the live process: a line of JSON each way, on a socket in the record."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from appliance.files import descriptor_of

SOCKET = "live.sock"
TIMEOUT_S = 1.0


@contextmanager
def address_in(folder: Path) -> Iterator[str]:
    """By way of a descriptor, since a socket's path may have only 107 bytes."""
    with descriptor_of(folder) as descriptor:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"


def ask(folder: Path, **request: Any) -> dict[str, Any] | None:
    """None if nothing there answers. `pixels` is whatever follows the line."""
    try:
        with address_in(folder) as address, socket.socket(socket.AF_UNIX) as line:
            line.settimeout(TIMEOUT_S)
            line.connect(address)
            line.sendall(json.dumps(request).encode() + b"\n")
            with line.makefile("rb") as answer:
                return dict(json.loads(answer.readline()), pixels=answer.read())
    except (OSError, ValueError):
        return None
