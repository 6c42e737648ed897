import http.client
import ipaddress
import socket
import ssl
import threading
from contextlib import ExitStack, closing

from appliance.console import tls
from appliance.console.addresses import cable_address
from appliance.console.server import listening
from appliance.records.keys import DeviceKey, device_id
from tests.archives import free_port


def on_the_network(settings, **changes):
    settings.data_dir.mkdir(exist_ok=True)
    console = settings.console.model_copy(update=changes)
    return settings.model_copy(update={"console": console})


def test_silent_clients_hold_up_nobody(settings):
    everywhere = on_the_network(settings, address=ipaddress.ip_address("0.0.0.0"))
    pem, _ = tls.certificate_files(everywhere)
    server = listening(on_the_network(settings, certificate=pem, port=(port := free_port())))
    server.timeout = 600  # so that waiting for a silent one would outlast the request's patience
    threading.Thread(target=server.serve, daemon=True).start()
    trusting = ssl.create_default_context(cafile=pem)
    with ExitStack() as stack:
        stack.callback(server.stop)
        for number in range(24):
            silent = stack.enter_context(socket.create_connection(("127.0.0.1", port), 30))
            if number % 3 == 1:
                silent.sendall(b"\x16\x03\x01")  # the start of a handshake
            if number % 3 == 2:
                stack.enter_context(trusting.wrap_socket(silent, server_hostname="127.0.0.1"))
        secure = http.client.HTTPSConnection("127.0.0.1", port, timeout=30, context=trusting)
        for connection, status in (
            (secure, 200),
            (http.client.HTTPConnection("127.0.0.1", port), 400),
        ):
            with closing(connection):
                connection.request("GET", "/login")
                assert connection.getresponse().status == status


def test_the_certificate_names_each_address_and_changes_only_for_a_new_one(settings, monkeypatch):
    settings, prints = on_the_network(settings, address=ipaddress.ip_address("0.0.0.0")), []
    for address in ("192.0.2.1", "192.0.2.2", "192.0.2.1"):
        monkeypatch.setattr(tls, "served_addresses", lambda _, a=address: [ipaddress.ip_address(a)])
        prints.append(tls.fingerprint(tls.certificate_files(settings)[0]))
    assert prints[0] != prints[1] == prints[2]
    names = {str(name.value) for name in tls._names_in(tls.certificate_path(settings))}
    cable = cable_address(device_id(DeviceKey(settings.data_dir).public))
    assert {"192.0.2.1", "192.0.2.2", cable} <= names
