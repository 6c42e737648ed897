"""Mends ONNX Runtime's Arm wheel, which aborts when a core is offline, as in a low power mode.

It lists the cores that are present, and then indexes by their numbers a table with a row for each
that is online (microsoft/onnxruntime#24092). Versions 1.20.1 and 1.23.2 both do. So the
one path in its libraries is changed, to list the online cores.
"""

import re
import zipfile
from base64 import urlsafe_b64encode
from hashlib import sha256
from pathlib import Path

_PRESENT, _ONLINE = b"/sys/devices/system/cpu/present\0", b"/sys/devices/system/cpu/online\0\0"
_NOTICE = b"gastrowatch changed the path cpu/present to cpu/online in this wheel's libraries.\n"


def list_only_online_cores(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        entries = {entry.filename: entry for entry in archive.infolist()}
        files = {name: archive.read(name) for name in entries}
    changed = {
        name: content.replace(_PRESENT, _ONLINE)
        for name, content in files.items()
        if _PRESENT in content
    }
    if not changed:
        return
    changed["onnxruntime/NOTICE-OF-CHANGE"] = _NOTICE
    record = next(name for name in files if re.fullmatch(r"[^/]+\.dist-info/RECORD", name))
    rows = [row for row in files[record].decode().splitlines() if row.split(",")[0] not in changed]
    for name, content in changed.items():
        digest = urlsafe_b64encode(sha256(content).digest()).decode().rstrip("=")
        rows.append(f"{name},sha256={digest},{len(content)}")
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files | changed | {record: "\n".join(rows).encode()}).items():
            archive.writestr(entries.get(name, name), content)
