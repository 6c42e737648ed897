"""Gathers the licences of all that a bundle carries."""

import re
import zipfile
from email import message_from_bytes
from pathlib import Path

from appliance.provision import packages

NOTICES = "NOTICES.txt"
_LICENCE = re.compile(r"\.dist-info/licenses/.*[^/]$|(licen[cs]e|copying|notice|gpl\.)[^/]*$", re.I)
_CODE = ".py", ".pyi", ".so"
_RULE = "=" * 79


def notices_of(bundle: Path) -> str:
    notices = [_notice(wheel) for wheel in sorted(bundle.glob("wheels/*.whl"))]
    if debs := sorted(path.name for path in bundle.glob(f"{packages.FOLDER}/*.deb")):
        heading = "System packages, unchanged. Each holds its licence as usr/share/doc/*/copyright."
        notices.append("\n".join([heading, "", *debs]))
    return "".join(f"{_RULE}\n{notice}\n\n" for notice in notices)


def _notice(wheel: Path) -> str:
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = next(name for name in names if re.fullmatch(r"[^/]+-info/METADATA", name))
        about = message_from_bytes(archive.read(metadata))
        classified = [c for c in about.get_all("Classifier", []) if c.startswith("License")]
        stated = about["License-Expression"] or "; ".join(classified) or about["License"]
        lines = [f"{about['Name']} {about['Version']}", f"Licence: {stated or 'see below'}"]
        lines += map(str, about.get_all("Project-URL", about.get_all("Home-page", [])))
        if libraries := [Path(name).name for name in names if re.search(r"\.libs/.", name)]:
            lines.append(f"It holds these libraries, under their own terms: {', '.join(libraries)}")
        texts = [name for name in names if _LICENCE.search(name) and not name.endswith(_CODE)]
        for name in texts:
            lines += ["", f"--- {name}", archive.read(name).decode(errors="replace")]
        if not texts:
            lines.append(f"Its makers ship no licence file. Author: {about['Author'] or 'unnamed'}")
    return "\n".join(lines)
