"""Where backups lie. A place is known by a token, since a bare mount point is a folder too."""

from pathlib import Path

from appliance.errors import UserError
from appliance.export import bundle
from appliance.files import write_synced
from appliance.records.journal import now
from appliance.records.keys import PSEUDONYM_KEY, DeviceKey, device_id, read_signed
from appliance.records.operations_db import open_operations_db
from appliance.records.reader import read_record

_TOKEN = "backup token"


def claim(data_dir: Path, place: Path, by_hand: bool) -> Path:
    """Returns this box's own folder there. Only a person may start a backup in a new place."""
    if place.resolve().is_relative_to(data_dir.resolve()):
        raise UserError(f"{place} is within the record's own folder; choose another disk")
    key = DeviceKey(data_dir)
    own = bundle.own_folder(place, key)
    token = own.with_suffix(".backup")
    if (read_signed(token, _TOKEN) or {}).get("signer") != key.public:
        if not (by_hand or any(map(_is_backup, our_folders(data_dir, place, inner_only=True)))):
            raise UserError(
                f"{place} holds no backup of this box; mount its disk, "
                f"or start a backup there with `gastrowatch backup --out {place}`"
            )
        place.mkdir(parents=True, exist_ok=True)
        write_synced(token, key.signed(_TOKEN, {"at": now()}))
    remember(data_dir, place)
    return own


def remember(data_dir: Path, place: Path) -> None:
    with open_operations_db(data_dir) as operations:
        operations.execute(
            "insert or ignore into backups (place) values (?)", [str(place.resolve())]
        )


def known_places(data_dir: Path) -> list[Path]:
    """Everywhere that this box has backed up to, or restored from."""
    with open_operations_db(data_dir) as operations:
        return [Path(place) for (place,) in operations.execute("select place from backups")]


def note_fault(data_dir: Path, place: Path, fault: str | None) -> None:
    """It stands until a backup to that place finds it mended."""
    with open_operations_db(data_dir) as operations:
        operations.execute(
            "update backups set fault = ? where place = ?", [fault, str(place.resolve())]
        )


def standing_faults(data_dir: Path) -> list[str]:
    with open_operations_db(data_dir) as operations:
        return [
            fault for (fault,) in operations.execute("select fault from backups where fault != ''")
        ]


def our_folders(data_dir: Path, place: Path, inner_only: bool = False) -> list[Path]:
    """The bundles there of this box, and of any that it was restored from."""
    with read_record(data_dir) as record:
        ours = {device_id(DeviceKey(data_dir).public), *record.restored_from()}

    def is_ours(folder: Path) -> bool:
        manifest = bundle.read_manifest(folder)
        signer = device_id(manifest["signer"]) if manifest else None
        return (signer or folder.name.removeprefix("gastrowatch-")) in ours

    folders = [*([] if inner_only else [place]), *sorted(place.glob("gastrowatch-*"))]
    return [folder for folder in folders if folder.is_dir() and is_ours(folder)]


def _is_backup(folder: Path) -> bool:
    """An export has no key. A backup that was cut short may list an exam as it was before."""
    manifest = bundle.read_manifest(folder)
    return bool(manifest and PSEUDONYM_KEY in manifest["files"]) and all(
        bundle.read_manifest(exam) for exam in bundle.exam_folders(folder)
    )
