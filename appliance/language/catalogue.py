"""A gettext catalogue: one of ours by its name, or a unit's own .po file."""

import gettext
import io
from dataclasses import dataclass, field
from pathlib import Path
from string import Formatter

from appliance import bundled
from appliance.errors import UserError
from appliance.language.phrase import Phrase

ENGLISH = "en"
_LARGEST_BYTES = 1_000_000


@dataclass(frozen=True)
class Language:
    code: str = ENGLISH
    translations: gettext.NullTranslations = field(default_factory=gettext.NullTranslations)
    letters: frozenset[str] = frozenset()

    def of(self, words: str) -> str:
        """Plain text, such as a patient's name, stays as it is."""
        if not (isinstance(words, Phrase) and words):
            return words
        template = self.translations.gettext(words.template)
        values = {k: self.of(v) if isinstance(v, str) else v for k, v in words.values.items()}
        return template.format(**values) if values else template


def names_a_catalogue(name: str) -> bool:
    return name.lower().endswith(".po")


def load_language(name: str) -> Language:
    if name == ENGLISH:
        return Language()
    ours = {path.stem: path for path in sorted(bundled.LANGUAGES.glob("*.po"))}
    if name not in ours and not names_a_catalogue(name):
        choices = ", ".join([ENGLISH, *ours])
        raise UserError(f"there is no language {name}; use {choices} or a .po file")
    return _read(ours.get(name, Path(name)))


def _read(path: Path) -> Language:
    from babel.messages import mofile, pofile  # English needs none of it

    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise UserError(f"{path} is over the limit of 1 MB; check that it is the right file")
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        catalogue = pofile.read_po(lines, abort_invalid=True)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it again as UTF-8") from error
    except (pofile.PoFileError, ValueError) as error:
        raise UserError(f"{path} is not a valid catalogue: {error}; correct it") from error
    if not catalogue.locale_identifier:
        raise UserError(f"{path} has no Language in its header; add one, such as de")
    said = {str(m.id): str(m.string) for m in catalogue if m.id and m.string and not m.fuzzy}
    for english, translated in said.items():
        if _fields(translated) != _fields(english):
            raise UserError(f"{path}: the {{names}} in {english!r} differ in its translation")
    catalogue.charset, compiled = "utf-8", io.BytesIO()
    mofile.write_mo(compiled, catalogue)
    compiled.seek(0)
    letters = frozenset("".join(said.values()))
    return Language(catalogue.locale_identifier, gettext.GNUTranslations(compiled), letters)


def _fields(template: str) -> set[tuple[str | None, ...]] | None:
    try:
        return {part[1:] for part in Formatter().parse(template) if part[1] is not None}
    except ValueError:
        return None
