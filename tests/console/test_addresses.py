import socket
from ipaddress import ip_address
from types import SimpleNamespace

import psutil
import pytest

from appliance.console.addresses import console_urls

LINKS = {"lo": ["127.0.0.1"], "eth0": ["169.254.7.9", "10.0.0.5"], "unplugged": ["192.168.1.2"]}


@pytest.mark.parametrize(
    ("address", "hosts"),
    [("127.0.0.1", []), ("0.0.0.0", ["10.0.0.5", "169.254.7.9"]), ("fd00::5", ["[fd00::5]"])],
)
def test_the_monitor_names_only_addresses_that_can_be_reached(
    settings, monkeypatch, address, hosts
):
    given = {
        name: [SimpleNamespace(family=socket.AF_INET, address=one) for one in addresses]
        for name, addresses in LINKS.items()
    }
    states = {name: SimpleNamespace(isup=name != "unplugged") for name in LINKS}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: given)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: states)
    console = settings.console.model_copy(update={"address": ip_address(address)})
    assert console_urls(console) == [f"https://{host}:8470" for host in hosts]
