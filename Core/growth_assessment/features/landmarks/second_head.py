"""Detection of a second head in an image, such as two films side by side or stacked."""

from collections.abc import Callable, Iterator

import numpy as np

from growth_assessment.core.errors import WrongImageError
from growth_assessment.core.geometry import Array, get_scale, transform_points
from growth_assessment.core.image_pyramid import ImagePyramid

_FACE_RADIUS_MM = 45
_FILM_MARGIN_MM = 25  # a traceable film extends at least this far beyond the face
_MIN_FILM_MM = 140
_SPLIT_FRACTIONS = (0.5, 0.38, 0.62)
_MIN_LEVEL_PIXELS = 500

type _Box = tuple[int, int, int, int]


def check_single_head(
    film: ImagePyramid,
    frame: Array,
    contains_head: Callable[[ImagePyramid], bool],
    min_region_mm: float,
    is_frame_reliable: bool = False,
) -> None:
    """Raise WrongImageError if two separate regions of `film` each show a head.

    Args:
        film: The whole image.
        frame: The transform from head space to film pixels, for the head already found.
        contains_head: Tests one region of the image.
        min_region_mm: Regions with a shorter side, at the scale of `frame`, are not tested.
        is_frame_reliable: Whether `frame` is known to fit one head. Then only the regions that
            surround it are tested, and they must also have room for the margin of its film.
    """
    level_count = sum(max(level.size) >= _MIN_LEVEL_PIXELS for level in film.levels)
    level_index = max(level_count - 1, 0)
    image, to_film = film.levels[level_index], film.to_film[level_index]
    head_to_image = np.linalg.inv(to_film) @ frame
    # A frame that spans two heads overstates the scale.
    pixels_per_mm = min(get_scale(head_to_image), min(image.size) / _MIN_FILM_MM)

    if is_frame_reliable:
        min_region_mm += _FILM_MARGIN_MM

    def has_head_in_box(box: _Box) -> bool:
        if min(box[2] - box[0], box[3] - box[1]) <= min_region_mm * pixels_per_mm:
            return False
        return contains_head(ImagePyramid.from_film(np.asarray(image.crop(box))))

    surrounding_boxes = _list_surrounding_boxes(*image.size, head_to_image)
    # With two similar heads, `frame` may span both, and then nothing surrounds it.
    box_pairs = () if is_frame_reliable else _split_long_axis(*image.size)
    if any(map(has_head_in_box, surrounding_boxes)) or any(
        all(map(has_head_in_box, boxes)) for boxes in box_pairs
    ):
        raise WrongImageError(
            "The image shows two heads or more, such as two films side by side. "
            "Crop it to one film, and save each film as its own file."
        )


def _list_surrounding_boxes(width: int, height: int, head_to_image: Array) -> list[_Box]:
    """Return the boxes to the left of, right of, above and below the face."""
    center = transform_points(head_to_image, np.zeros(2))
    radius = _FACE_RADIUS_MM * get_scale(head_to_image)
    corners = np.clip([center - radius, center + radius], 0, (width, height))
    left, top, right, bottom = corners.astype(int).ravel().tolist()
    return [
        (0, 0, left, height),
        (right, 0, width, height),
        (0, 0, width, top),
        (0, bottom, width, height),
    ]


def _split_long_axis(width: int, height: int) -> Iterator[tuple[_Box, _Box]]:
    """Yield pairs of boxes that tile the image, the smaller first."""
    for fraction in _SPLIT_FRACTIONS:
        x, y = round(width * fraction), round(height * fraction)
        if width >= height:
            first, second = (0, 0, x, height), (x, 0, width, height)
        else:
            first, second = (0, 0, width, y), (0, y, width, height)
        yield (first, second) if fraction <= 0.5 else (second, first)
