"""The live process's end of the control socket."""

import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from appliance.control.client import SOCKET, address_in
from appliance.control.messages import Request, Status
from appliance.language.phrase import Phrase
from appliance.system.device_thread import DeviceThread

_CALLER_S = 0.5  # a slow caller must not pass for a hang here
_LONGEST_REQUEST = 4096


def start_server(
    folder: Path, answer: Callable[[Request], Status], picture: Callable[[], bytes]
) -> DeviceThread:
    def reply(request: Request) -> bytes:
        if request.picture:
            return b"{}\n" + picture()
        return answer(request).model_dump_json(exclude_unset=True).encode() + b"\n"

    def serve(device: DeviceThread) -> None:
        path = folder / SOCKET
        path.unlink(missing_ok=True)  # we hold the record's lock, so it is a dead process's
        with socket.socket(socket.AF_UNIX) as server, address_in(folder) as address:
            server.bind(address)
            path.chmod(0o600)
            server.listen()
            server.settimeout(0.1)
            while not device.stopping.is_set():
                device.note_working()
                with suppress(OSError, ValueError), server.accept()[0] as connection:
                    connection.settimeout(_CALLER_S)
                    with connection.makefile("rb") as file:
                        request = Request.model_validate_json(file.readline(_LONGEST_REQUEST))
                    connection.sendall(reply(request))
        path.unlink()

    return DeviceThread(Phrase("control socket"), str(folder), serve)
