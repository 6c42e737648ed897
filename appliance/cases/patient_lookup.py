"""Finds the next case's patient on the list, off the video's threads."""

import time
from contextlib import suppress
from pathlib import Path

from appliance.clinical.identity import Identity
from appliance.errors import UserError
from appliance.language.fallback_fonts import fallbacks
from appliance.language.phrase import Phrase
from appliance.records.case_list import listed_cases
from appliance.system.workers import Worker

_TICK_S = 0.05
_AGAIN_S = 2.0  # the list may come later, or the patient be erased
_LONGEST_S = 60.0


class PatientLookup:
    def __init__(self, folder: Path) -> None:
        self._folder, self._wanted = folder, ""
        self._found = Identity()
        self.worker = Worker(Phrase("case list"), self._work, hung_s=_LONGEST_S).start()

    def patient_of(self, accession: str) -> Identity | None:
        """None until it has been looked up. One that is not listed has only the number."""
        self._wanted, found = accession, self._found
        return found if accession and found.accession == accession else None

    def close(self) -> None:
        self.worker.close()

    def _work(self, worker: Worker) -> None:
        looked_s = 0.0
        while worker.rest(_TICK_S):
            wanted = self._wanted
            if wanted == self._found.accession and time.monotonic() - looked_s < _AGAIN_S:
                continue
            found, looked_s = Identity.model_construct(accession=wanted), time.monotonic()
            with suppress(UserError):  # the record's own fault shows a failing disk
                found = next(iter(listed_cases(self._folder, wanted) if wanted else ()), found)
            fallbacks(found.patient_name)  # so that drawing does not wait for the fonts
            self._found = found
