"""Wired access to the console: the LAN's address, and beside it a fixed one for a direct cable."""

import re
import uuid
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path

from jinja2 import Template

from appliance.console.addresses import cable_address
from appliance.errors import UserError
from appliance.provision import service
from appliance.provision.box import Box, put, tool
from appliance.provision.slots import Slot

_MANAGER = "etc/NetworkManager/system-connections/gastrowatch.nmconnection"
_NETWORKD = "etc/systemd/network/80-gastrowatch.network"


@dataclass(frozen=True)
class Network:
    kind: str
    """dhcp or fixed; keep, which changes nothing; or none, which takes our settings away."""
    address: IPv4Interface | None = None
    gateway: IPv4Address | None = None


def network_of(words: str, gateway: str | None) -> Network:
    if (kind := words.strip().lower()) in ("dhcp", "keep", "none"):
        if gateway:
            raise UserError("--gateway goes with a fixed address; give one with --network")
        return Network(kind)
    try:
        address = IPv4Interface(kind)
        router = IPv4Address(gateway.strip()) if gateway else None
    except ValueError as error:
        raise UserError(
            f"{error}; give --network as dhcp, keep, none or an address such as 10.1.2.30/24"
        ) from error
    lan = address.network
    if address.ip in (lan.network_address, lan.broadcast_address):
        raise UserError(f"{words} is no host's address; give one with its prefix, as 10.1.2.30/24")
    if router and router not in lan:
        raise UserError(f"the gateway {router} is outside {lan}; check both")
    return Network("fixed", address, router)


def files(box: Box) -> list[Path]:
    return [box.root / _MANAGER, box.root / _NETWORKD]


def configure(box: Box, slot: Slot, network: Network, device: str) -> None:
    if network.kind == "keep":
        return
    managed = (box.root / "usr/sbin/NetworkManager").exists()
    path, other = files(box) if managed else reversed(files(box))
    other.unlink(missing_ok=True)
    if network.kind == "none":
        path.unlink(missing_ok=True)
        return
    shared = not managed and _ifupdown_has_a_port(box)
    template = slot.shipped / "provisioning" / f"gastrowatch{path.suffix}"
    text = Template(
        template.read_text("utf-8"), trim_blocks=True, keep_trailing_newline=True
    ).render(
        uuid=uuid.uuid5(uuid.NAMESPACE_OID, device),
        dhcp=network.kind == "dhcp" and not shared,
        shared=shared,
        addresses=[*filter(None, [network.address]), f"{cable_address(device)}/16"],
        gateway=network.gateway,
    )
    put(path, text, 0o600 if managed else 0o644)  # NetworkManager ignores one that others can read
    if not service.has_systemd(box):
        return
    if managed:  # it takes over at the next boot or replugging, so that this session survives
        tool("load the network's settings", "nmcli", "connection", "reload")
    else:
        service.systemctl(box, "enable", "--now", "systemd-networkd.service")
        service.systemctl(box, "disable", "systemd-networkd-wait-online.service")
        tool("load the network's settings", "networkctl", "reload")


def _ifupdown_has_a_port(box: Box) -> bool:
    """Debian's installer leaves DHCP to ifupdown, and two clients on one port would conflict."""
    paths = box.root.glob("etc/network/interfaces"), box.root.glob("etc/network/interfaces.d/*")
    texts = (path.read_text(errors="replace") for found in paths for path in found)
    return any(re.search(r"^\s*iface\s+e", text, re.M) for text in texts)
