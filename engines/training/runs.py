"""A run's folder, which holds the work of one recipe on one split."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from appliance.errors import UserError
from appliance.files import sha256
from appliance.inference.pack import MANIFEST
from appliance.settings.documents import Document


def claim_folder(folder: Path, plan: dict[str, Any], pictures: Iterable[str]) -> None:
    """Refuse weights from another recipe or split: they may have seen the held-out frames."""
    plan = plan | {"pictures": sha256("\n".join(sorted(pictures)).encode())}
    path = folder / "run.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(plan, indent=2) + "\n")
    earlier = json.loads(path.read_text())
    if changed := [key for key in plan if earlier.get(key) != plan[key]]:
        raise UserError(f"{folder} was trained with other {changed[0]}; give a new --run folder")


def write_manifest(manifest: Document, folder: Path) -> None:
    (folder / MANIFEST).write_text(
        manifest.model_dump_json(indent=2, exclude_none=True) + "\n", encoding="utf-8"
    )
