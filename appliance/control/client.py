"""Asks the live process: a line of JSON each way, on a socket in the data folder."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from appliance.control.messages import Request, Status
from appliance.files import descriptor_of

SOCKET = "live.sock"
TIMEOUT_S = 1.0


@contextmanager
def address_in(folder: Path) -> Iterator[str]:
    """By way of a descriptor, since a socket's path may have only 107 bytes."""
    with descriptor_of(folder) as descriptor:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"


def ask(folder: Path, request: Request | None = None) -> Status | None:
    """None if nothing there answers."""
    line, _ = _exchange(folder, request or Request())
    try:
        return Status.model_validate_json(line)
    except ValidationError:
        return None


def live_picture(folder: Path) -> bytes:
    """A JPEG that has passed the privacy gate. Empty if there is none."""
    return _exchange(folder, Request(picture=True))[1]


def show_notice(folder: Path, notice: str, seconds: float) -> None:
    ask(folder, Request(notice=notice, seconds=seconds))


def _exchange(folder: Path, request: Request) -> tuple[bytes, bytes]:
    """The answer's line, and whatever follows it."""
    try:
        with address_in(folder) as address, socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(TIMEOUT_S)
            connection.connect(address)
            connection.sendall(request.model_dump_json(exclude_defaults=True).encode() + b"\n")
            with connection.makefile("rb") as answer:
                return answer.readline(), answer.read()
    except OSError:
        return b"", b""
