"""Puts a slide's result in an exam's record, under one of its biopsy jars."""

from collections.abc import Callable
from pathlib import Path

from appliance.files import sha256_of_files
from appliance.records.keys import Pseudonyms
from appliance.records.reader import read_record
from appliance.records.reviews import attach_slide, finished_exam, jar_of
from appliance.records.tables import Row

_RECORDED = ("pack", "organ", "notice", "probabilities", "status", "reason")


class JarAttachment:
    """Made before any slide is read, so that a wrong exam or jar costs no time."""

    def __init__(self, data_dir: Path, exam_id: str, number: int, by: str) -> None:
        with read_record(data_dir) as record:
            exam = finished_exam(record, exam_id)
        self.exam_id, self.jar = exam.id, jar_of(exam, number)
        self._data_dir, self._by = data_dir, by

    def attach(self, path: Path, line: Row, pause: Callable[[], None]) -> None:
        """A slide is known by its content, so reading it again supersedes, under any name."""
        files = filter(Path.is_file, sorted(path.iterdir()) if path.is_dir() else [path])
        # Keyed, or whoever holds the file could find its exam in a pseudonymous export.
        slide = Pseudonyms(self._data_dir).of("slide", sha256_of_files(files, pause))
        result = {"slide": slide} | {key: line[key] for key in _RECORDED}
        name = printable(path.absolute().name)
        attach_slide(self._data_dir, self.exam_id, self.jar.number, result, name, self._by)


def printable(words: str) -> str:
    """A file's name need not be valid UTF-8."""
    return words.encode(errors="replace").decode()
