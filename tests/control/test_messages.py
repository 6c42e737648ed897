"""During an update and a rollback, the other end of the socket is the last release."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from appliance.control import client
from appliance.control.messages import HeldCase, Request, Status
from appliance.control.server import start_server
from tests.fakes import until

REQUESTS = [
    (Request(), {}),
    (Request(stop="if_idle"), {"stop": "if_idle"}),
    (Request(notice="Done", seconds=5), {"notice": "Done", "seconds": 5}),
    (
        Request(hold=HeldCase(accession="", endoscopist="")),
        {"hold": {"accession": "", "endoscopist": ""}},
    ),
]


def exchange(folder, line):
    with client.address_in(folder) as address, socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(line + b"\n")
        return connection.makefile("rb").read()


@pytest.mark.parametrize(("request_", "sent"), REQUESTS)
def test_a_request_has_only_its_own_keys_and_unknown_ones_are_ignored(tmp_path, request_, sent):
    with client.address_in(tmp_path) as address, socket.socket(socket.AF_UNIX) as server:
        server.bind(address)
        server.listen()
        asking = ThreadPoolExecutor().submit(client.ask, tmp_path, request_)
        with server.accept()[0] as connection:
            assert json.loads(connection.recv(4096)) == sent
            connection.sendall(b'{"phase": "ended", "health": {"lamp": "Off"}, "later": 1}\n')
    status = asking.result()
    assert (status.is_idle, status.unsaved, status.health.faults) == (True, False, ["Off"])


def test_the_server_reads_each_request_and_outlives_nonsense(tmp_path):
    heard = []

    def answer(request):
        heard.append(request)
        return Status(phase="stalled", faults=["Stopped"], stopping=False)

    assert (client.ask(tmp_path), client.live_picture(tmp_path)) == (None, b"")
    with closing(start_server(tmp_path, answer, lambda: b"\xff\n\xd8")):
        assert until(lambda: client.ask(tmp_path)).is_stalled
        for nonsense in b"", b"[", b'{"hold": 3}', b'{"stop": "now"}':
            assert exchange(tmp_path, nonsense) == b""
        for request, sent in REQUESTS:
            said = json.loads(exchange(tmp_path, json.dumps(sent).encode()))
            assert said == {"phase": "stalled", "faults": ["Stopped"], "stopping": False}
            assert heard[-1] == request
        assert client.live_picture(tmp_path) == b"\xff\n\xd8"
