"""Finds the next case's patient, and keeps that case for a restart, off the video's threads."""

import time
from contextlib import suppress
from pathlib import Path

from appliance.clinical.identity import Identity
from appliance.errors import UserError
from appliance.language.fallback_fonts import fallbacks
from appliance.language.phrase import Phrase
from appliance.records.case_list import keep_next_case, listed_case
from appliance.system.workers import Worker

_TICK_S = 0.05
_AGAIN_S = 2.0  # the list may come later, or the patient be erased
_LONGEST_S = 60.0


class NextCase:
    def __init__(self, folder: Path, keeps: bool) -> None:
        self._folder, self._keeps = folder, keeps
        self._given: tuple[str, str] | None = None
        self._found = Identity()
        self.worker = Worker(Phrase("case list"), self._work, hung_s=_LONGEST_S).start()

    def patient_of(self, accession: str, endoscopist: str) -> Identity | None:
        """None until it has been looked up. One that is not listed has only the number."""
        self._given, found = (accession, endoscopist), self._found
        return found if accession and found.accession == accession else None

    def close(self) -> None:
        self.worker.close()

    def _work(self, worker: Worker) -> None:
        looked_s, kept = 0.0, None
        while worker.rest(_TICK_S):
            if not (given := self._given) or (
                given == kept and time.monotonic() - looked_s < _AGAIN_S
            ):
                continue
            wanted = given[0]
            found, looked_s = Identity.model_construct(accession=wanted), time.monotonic()
            with suppress(UserError):  # the record's own fault shows a failing disk
                if self._keeps and given != kept:
                    keep_next_case(self._folder, *given)
                found = listed_case(self._folder, wanted)
            fallbacks(found.patient_name)  # so that drawing does not wait for the fonts
            self._found, kept = found, given
