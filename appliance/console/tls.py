"""The console's certificate: the hospital's, or else one that the box makes for itself."""

import socket
from datetime import datetime, timezone
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from appliance.console.addresses import cable_address, served_addresses
from appliance.files import write_synced
from appliance.records.keys import DeviceKey, device_id
from appliance.settings.model import Settings

_OWN = "console.pem"


def certificate_path(settings: Settings) -> Path | None:
    """None where plain HTTP is safe."""
    if settings.console.certificate:
        return Path(settings.console.certificate)
    return None if settings.console.address.is_loopback else settings.data_dir / _OWN


def certificate_files(settings: Settings) -> tuple[str, str] | None:
    """The certificate and its key. The box's own is made again if it lacks one of its addresses."""
    if not (path := certificate_path(settings)):
        return None
    if settings.console.certificate:
        return str(path), settings.console.key or str(path)
    named = _names_in(path) if path.exists() else []
    if lacking := [name for name in _names_of_box(settings) if name not in named]:
        write_synced(path, _self_signed(named + lacking), 0o600)
    return str(path), str(path)


def fingerprint(certificate: str | Path) -> str:
    return _read(Path(certificate)).fingerprint(hashes.SHA256()).hex()


def _read(path: Path) -> x509.Certificate:
    return x509.load_pem_x509_certificates(path.read_bytes())[0]


def _names_in(path: Path) -> list[x509.GeneralName]:
    return list(_read(path).extensions.get_extension_for_class(x509.SubjectAlternativeName).value)


def _names_of_box(settings: Settings) -> list[x509.GeneralName]:
    cable = cable_address(device_id(DeviceKey(settings.data_dir).public))
    addresses = [ip_address("127.0.0.1"), ip_address(cable), *served_addresses(settings.console)]
    hosts = map(x509.DNSName, (socket.gethostname(), "localhost"))
    return list(dict.fromkeys([*hosts, *map(x509.IPAddress, addresses)]))


def _self_signed(known_as: list[x509.GeneralName]) -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "gastrowatch")])
    # Fixed dates, since the box's own clock may be wrong when this is made.
    start, end = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (2026, 2046))
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), start, end
        )
        .add_extension(x509.SubjectAlternativeName(known_as), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return certificate.public_bytes(pem) + private
