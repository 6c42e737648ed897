"""Text from a DICOM peer, which may name its character set wrongly or not at all."""

from contextlib import suppress

from pydicom import Dataset, charset

from appliance.errors import UserError

_UTF_8, _LATIN_1, _ASCII = "ISO_IR 192", "ISO_IR 100", "ISO_IR 6"
_ESCAPE = b"\x1b"
_DELIMITERS = set(b"^=")


def character_sets(item: Dataset) -> list[str]:
    given = item.get("SpecificCharacterSet") or []
    return [given] if isinstance(given, str) else list(given)


def text_of(item: Dataset, keyword: str, declared: list[str], code_page: str, where: str) -> str:
    """It must not have been read before, or pydicom will have decoded it in its own way."""
    element = item.get_item(keyword) if keyword in item else None
    raw = element.value if element and isinstance(element.value, bytes) else b""
    text = _decoded(raw.strip(b" \0"), declared, code_page)
    if text is None or "\ufffd" in text or _ESCAPE.decode() in text:
        named = "\\".join(declared) or code_page
        raise UserError(
            f"{where} is not in its character set, {named}; "
            "have the worklist declare the right one, or set code_page"
        )
    return text


def _decoded(raw: bytes, declared: list[str], code_page: str) -> str | None:
    """Latin text is hardly ever valid as UTF-8 by chance, but a short Chinese name may be."""
    known = [name for name in declared if name in charset.python_encoding]
    if not set(known) - {"", _ASCII}:
        tried = ["utf-8", code_page]
    elif known == [_LATIN_1]:
        tried = ["utf-8", "windows-1252"]  # which many send under that name
    elif known == [_UTF_8]:
        tried = ["utf-8"]
    else:
        return charset.decode_bytes(raw, charset.convert_encodings(known), _DELIMITERS)
    for encoding in tried:
        with suppress(UnicodeDecodeError):
            return raw.decode(encoding)
    return None
