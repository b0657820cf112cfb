"""Detection of one radiograph that is stored in several files, as DICOM and JPEG for example."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.requests import Request
from growth_assessment.datasets.case_inputs import FilmInput
from growth_assessment.workflows.assessment.inputs import PatientImage

_THUMBNAIL_SIZE_PIXELS = (128, 128)
# A resized, compressed or windowed copy exceeds this. The same pixels, shifted by 1 mm, do not.
_MIN_COPY_CORRELATION = 0.9
_MAX_DATE_DIFFERENCE_YEARS = 0.1
_COPY_WARNING = "A copy of this film has another date or age, and is not used. Check the age."


@dataclass(frozen=True)
class ComputeFingerprintsRequest(Request[list[Array | None]]):
    """Computes the fingerprint of each film, or None for one that is unreadable or blank."""

    films: Sequence[FilmInput | None]

    def execute(self) -> list[Array | None]:
        """Read the films, and return their fingerprints."""
        return [_compute_fingerprint(film) if film else None for film in self.films]


def _compute_fingerprint(film: FilmInput) -> Array | None:
    """Return the thumbnail's gradients as a unit vector."""
    try:
        image = Image.fromarray(film.read_film().pixels.astype(np.float32))
    except InputError:  # the film's jobs report it
        return None
    thumbnail = np.asarray(image.resize(_THUMBNAIL_SIZE_PIXELS, Image.Resampling.BOX))
    gradients = np.concatenate([np.diff(thumbnail, axis=axis).ravel() for axis in (0, 1)])
    # The square root keeps a device's borders and labels from outweighing the anatomy.
    gradients = np.sign(gradients) * np.sqrt(abs(gradients))
    norm = np.linalg.norm(gradients)
    return gradients / norm if norm else None


def remove_copies(
    films: Sequence[PatientImage], fingerprints: Sequence[Array | None]
) -> tuple[list[PatientImage], list[tuple[str, str]]]:
    """Return the distinct `films` in their order, and each copy's path with the reason."""
    originals: dict[int, PatientImage] = {}
    skipped = []
    for index in sorted(range(len(films)), key=lambda index: _get_sort_key(films[index])):
        matches = (
            other for other in originals if _is_copy(fingerprints[index], fingerprints[other])
        )
        if (original_index := next(matches, None)) is None:
            originals[index] = films[index]
            continue
        original = originals[original_index]
        skipped.append((films[index].relative_path, original.describe_copy()))
        if _has_other_date(original, films[index]):
            originals[original_index] = replace(original, copy_warning=_COPY_WARNING)
    return [originals[index] for index in sorted(originals)], skipped


def _is_copy(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return False
    return bool(abs(first @ second) > _MIN_COPY_CORRELATION)


def _get_sort_key(film: PatientImage) -> tuple[bool, float, float, int]:
    """Prefer a film with a table row, then the earliest, since an import adds a later date."""
    size_bytes = 0
    with suppress(OSError):  # the film's jobs report it
        size_bytes = film.source.path.stat().st_size if film.source.path else 0
    return (
        not film.row.cells,
        film.dates.acquired or np.inf,
        film.age.years or np.inf,
        -size_bytes,
    )


def _has_other_date(original: PatientImage, copy: PatientImage) -> bool:
    pairs = (original.dates.acquired, copy.dates.acquired), (original.age.years, copy.age.years)
    return any(
        first and second and abs(first - second) > _MAX_DATE_DIFFERENCE_YEARS
        for first, second in pairs
    )
