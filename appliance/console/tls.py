"""The console's certificate: the hospital's, or else one that the box makes for itself."""

import socket
from datetime import datetime, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from appliance.files import write_synced
from appliance.settings.model import Settings

_OWN = "console.pem"


def certificate_files(settings: Settings) -> tuple[str, str] | None:
    """The certificate and its key, or None where plain HTTP is safe."""
    console, path = settings.console, settings.data_dir / _OWN
    if console.certificate:
        return console.certificate, console.key or console.certificate
    if console.address.is_loopback:
        return None
    if not path.exists():
        write_synced(path, _self_signed(settings), 0o600)
    return str(path), str(path)


def fingerprint(certificate: str) -> str:
    found = x509.load_pem_x509_certificates(Path(certificate).read_bytes())[0]
    return found.fingerprint(hashes.SHA256()).hex()


def _self_signed(settings: Settings) -> bytes:
    key, address = ec.generate_private_key(ec.SECP256R1()), settings.console.address
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "gastrowatch")])
    known_as: list[x509.GeneralName] = [
        x509.DNSName(host) for host in (socket.gethostname(), "localhost")
    ]
    known_as += [] if address.is_unspecified else [x509.IPAddress(address)]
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
