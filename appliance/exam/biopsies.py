"""The pieces of tissue that one exam has taken."""

from collections import Counter
from collections.abc import Iterable

_SYDNEY = {"antrum": 2, "incisura": 1, "body": 2}
SYDNEY_PIECES = sum(_SYDNEY.values())
MOST_JARS = 99


def sydney_count(regions: Iterable[str | None]) -> int:
    """Of the updated Sydney system's five. The box cannot tell a region's two walls apart."""
    return (Counter(regions) & Counter(_SYDNEY)).total()
