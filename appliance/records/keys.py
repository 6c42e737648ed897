"""The keys that sign records and releases, and the one behind pseudonyms."""

import base64
import hmac
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from appliance.errors import UserError
from appliance.files import secret, sha256, write_synced

DEVICE_KEY = "device.key"
PSEUDONYM_KEY = "pseudonym.key"
_KEY_BYTES = 32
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
    def __init__(self, folder: Path, key_id: str | None = None) -> None:
        """Under the box's own key, or under one that came with a backup."""
        self._folder, self._key = folder, secret(folder / PSEUDONYM_KEY)
        if key_id and key_id != _key_id(self._key):
            path = folder / f"pseudonym-{key_id}.key"
            if not path.is_file():
                raise UserError(f"{path} is lost; `restore` the backup that its exams came from")
            self._key = path.read_bytes()

    def of(self, kind: str, name: str) -> str:
        mac = hmac.digest(self._key, canonical([kind, name.casefold()]), "sha256")
        return f"{kind[0].upper()}-{base64.b32encode(mac).decode()[:12]}" if name else ""

    def for_exam(self, reviews: Iterable[dict[str, Any]]) -> "Pseudonyms":
        """An exam that was restored keeps the key that it first had."""
        key_id = next(filter(None, (review.get("pseudonyms") for review in reviews)), None)
        return Pseudonyms(self._folder, key_id) if key_id else self


def pseudonym_keys(folder: Path) -> list[Path]:
    return sorted(folder.glob("pseudonym*.key"))


def take_pseudonym_keys(
    folder: Path, backup: Path, as_own: bool, hashes: Mapping[str, str]
) -> str | None:
    """Returns the id of the backup's own key, if it has one. `hashes` are its manifest's."""
    own_id = None
    for path in pseudonym_keys(backup):
        key = path.read_bytes()
        if len(key) != _KEY_BYTES or hashes.get(path.name, sha256(key)) != sha256(key):
            continue
        write_synced(folder / f"pseudonym-{_key_id(key)}.key", key, 0o600)
        if path.name == PSEUDONYM_KEY:
            own_id = _key_id(key)
            if as_own or not (folder / PSEUDONYM_KEY).exists():
                write_synced(folder / PSEUDONYM_KEY, key, 0o600)
    return own_id


def _key_id(key: bytes) -> str:
    return sha256(key)[:16]
