"""TensorRT's plans on disk. One made for another graph, GPU or version can crash the loader."""

import json
import platform
from pathlib import Path

from appliance.files import sha256, write_synced
from appliance.terminal import console

_MOST_PLANS = 16


class PlanFile:
    """A line of JSON that says what the plan is for and gives its hash, and then the plan."""

    def __init__(self, folder: Path, graph: bytes, gpu: str, version: str) -> None:
        self._purpose = {
            "graph": sha256(graph),
            "gpu": gpu,
            "tensorrt": version,
            "platform": platform.machine(),
        }
        self.path = folder / f"{sha256(json.dumps(self._purpose).encode())[:16]}.plan"

    def read(self) -> bytes | None:
        """Only a plan that is whole, and was built for just this purpose."""
        try:
            heading, _, plan = self.path.read_bytes().partition(b"\n")
        except OSError:
            return None
        return plan if heading == self._heading(plan) else None

    def write(self, plan: bytes) -> None:
        """A full disk costs the next start a build, but does not cost this one its exam."""
        folder = self.path.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            write_synced(self.path, self._heading(plan) + b"\n" + plan)
            others = sorted(set(folder.glob("*.plan")) - {self.path}, key=_newest_first)
            for path in others[_MOST_PLANS - 1 :]:
                path.unlink()
        except OSError as error:
            console.print(
                f"Cannot keep the plan in {folder}: {error.strerror}; check its owner and the disk",
                soft_wrap=True,
            )

    def _heading(self, plan: bytes) -> bytes:
        return json.dumps(self._purpose | {"plan": sha256(plan)}).encode()


def _newest_first(path: Path) -> float:
    return -path.stat().st_mtime
