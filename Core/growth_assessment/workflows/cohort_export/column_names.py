"""Column names that SPSS and R accept unchanged."""

import re
import unicodedata
import zlib
from collections.abc import Iterable
from itertools import count

MAX_NAME_LENGTH = 64  # SPSS's limit in bytes; the names are ASCII
_SYMBOL_WORDS = str.maketrans({"%": " pct ", "+": " plus ", "'": "p", "\N{PRIME}": "p"})


def create_column_names(texts: Iterable[str]) -> list[str]:
    """Return one name for each text, unique without regard to case, as SPSS requires.

    Each text starts with a job's name, so no name starts with a digit or is a reserved word.
    """
    names: dict[str, str] = {}  # by lowercase name
    for text in texts:
        stem = _create_stem(text)
        suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
        candidates = (_truncate_stem(stem, len(suffix)) + suffix for suffix in suffixes)
        name = next(candidate for candidate in candidates if candidate.lower() not in names)
        names[name.lower()] = name
    return list(names.values())


def _create_stem(text: str) -> str:
    """Return the ASCII words of `text`, with a checksum if that omits any letter.

    Unlike a serial number, the checksum does not depend on the cohort's other columns.
    """
    decomposed = unicodedata.normalize("NFKD", text.translate(_SYMBOL_WORDS))
    letters = "".join(character for character in decomposed if not unicodedata.combining(character))
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", letters))
    if len(stem) <= MAX_NAME_LENGTH and not re.search(r"[^\W\x00-\x7f]", letters):
        return stem
    suffix = f"_{zlib.crc32(text.encode()):08x}"
    return _truncate_stem(stem, len(suffix)) + suffix


def _truncate_stem(stem: str, suffix_length: int) -> str:
    return stem[: MAX_NAME_LENGTH - suffix_length].rstrip("_")
