"""Where another computer can find the console."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address

import psutil

from appliance.settings.model import ConsoleSettings


def console_url(address: IPv4Address | IPv6Address, port: int, tls: bool = True) -> str:
    host = f"[{address}]" if address.version == 6 else address
    return f"{'https' if tls else 'http'}://{host}:{port}"


def console_urls(settings: ConsoleSettings) -> list[str]:
    addresses = served_addresses(settings) if settings.enabled else []
    return [console_url(address, settings.port) for address in addresses]


def served_addresses(settings: ConsoleSettings) -> list[IPv4Address | IPv6Address]:
    """Those of links that are up. A direct cable's address comes after a network's."""
    addresses = [settings.address]
    if settings.address.is_unspecified:
        up = {name for name, link in psutil.net_if_stats().items() if link.isup}
        addresses = [
            ip_address(given.address)
            for name, all_given in psutil.net_if_addrs().items()
            for given in all_given
            if name in up and given.family == socket.AF_INET
        ]
    outside = (address for address in addresses if not address.is_loopback)
    return sorted(outside, key=lambda address: address.is_link_local)


def cable_address(device: str) -> str:
    """Link-local, like a laptop's with no DHCP. The box serves none, which could harm a LAN."""
    high, low = bytes.fromhex(device)[:2]
    return f"169.254.{1 + high % 254}.{1 + low % 254}"
