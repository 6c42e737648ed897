"""Words that the monitor can say in another language."""

from collections.abc import Iterable, Mapping


class Phrase(str):
    """English wherever it is used as text, as in the record. It keeps its parts for translation."""

    template: str
    values: Mapping[str, object]

    def __new__(cls, template: str, /, **values: object) -> "Phrase":
        phrase = super().__new__(cls, template.format(**values) if values else template)
        phrase.template, phrase.values = template, values
        return phrase

    def __deepcopy__(self, memo: object) -> "Phrase":
        return self


def joined(parts: Iterable[str], separator: str = "; ") -> Phrase:
    """Unlike `str.join`, this leaves each part translatable."""
    values = {f"part{number}": part for number, part in enumerate(parts)}
    return Phrase(separator.join(f"{{{name}}}" for name in values), **values)
