"""The keys that sign records and releases, and the one behind pseudonyms."""

import base64
import hmac
import json
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from appliance.errors import UserError
from appliance.files import secret, sha256

DEVICE_KEY = "device.key"
PSEUDONYM_KEY = "pseudonym.key"
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=repr)


def canonical(value: Any) -> bytes:
    return _CANONICAL.encode(value).encode()


class SigningKey:
    """`purpose` keeps a signature on one kind of thing from passing for another."""

    remedy = "give the file that `provision keygen` made"

    def __init__(self, path: Path) -> None:
        try:
            self._key = Ed25519PrivateKey.from_private_bytes(secret(path))
        except ValueError as error:
            raise UserError(f"{path} is damaged; {self.remedy}") from error
        self.public = self._key.public_key().public_bytes_raw().hex()

    def sign(self, purpose: str, value: Any) -> str:
        return self._key.sign(canonical([purpose, value])).hex()

    def signed(self, purpose: str, body: dict[str, Any]) -> bytes:
        """A JSON file that carries its own signature."""
        body = body | {"signer": self.public}
        return json.dumps(body | {"signature": self.sign(purpose, body)}, indent=1).encode()


class DeviceKey(SigningKey):
    remedy = "restore a backup elsewhere"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / DEVICE_KEY)


def is_signed(public: str, purpose: str, value: Any, signature: str) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public))
        key.verify(bytes.fromhex(signature), canonical([purpose, value]))
    except (InvalidSignature, ValueError, TypeError):
        return False
    return True


def read_signed(path: Path, purpose: str) -> dict[str, Any] | None:
    """None if it is missing, or is not as its own `signer` left it."""
    try:
        body: dict[str, Any] = json.loads(path.read_bytes())
        signature = body.pop("signature")
        return body if is_signed(body["signer"], purpose, body, signature) else None
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def device_id(public: str) -> str:
    """Short enough to write on the box and compare by eye."""
    return sha256(bytes.fromhex(public))[:20]


class Pseudonyms:
    def __init__(self, folder: Path) -> None:
        self._key = secret(folder / PSEUDONYM_KEY)

    def of(self, kind: str, name: str) -> str:
        mac = hmac.digest(self._key, canonical([kind, name.casefold()]), "sha256")
        return f"{kind[0].upper()}-{base64.b32encode(mac).decode()[:12]}" if name else ""
