"""Reading a film from an image file, a DICOM file or a zipped DICOM export."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.errors import InputError, WrongImageError
from growth_assessment.core.film import (
    Film,
    PixelScale,
    compute_pixel_scale,
    compute_square_size,
    resample_to_square,
)
from growth_assessment.core.geometry import Array
from growth_assessment.io.declared_sizes import check_declared_size
from growth_assessment.io.file_formats import is_dicom, is_zip

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".jp2", ".webp")
MAX_PIXELS = 80_000_000
MIN_SIDE_PIXELS = 200
_MAX_PIXELS_PER_BYTE = 250  # no radiograph has a higher compression ratio
# A small blank image may exceed that ratio. It is decoded, so that the detector reports it.
_SMALL_IMAGE_PIXELS = 10_000_000


def create_film(pixels: Array, pixel_scale: PixelScale, calibration: Calibration) -> Film:
    """Convert decoded `pixels` to one channel of square pixels."""
    check_film_size(*compute_square_size(pixels.shape[1], pixels.shape[0], pixel_scale))
    return Film(
        resample_to_square(convert_to_grayscale(pixels), pixel_scale), calibration, pixel_scale
    )


def normalize_film(film: Film) -> Film:
    """Apply the checks and conversions of `read_film` to a film that a caller constructed."""
    if film.pixels.ndim not in (2, 3) or film.pixels.dtype.kind not in "uif":
        raise InputError("Film.pixels must be a numeric array of (rows, columns).")
    check_film_size(film.pixels.shape[1], film.pixels.shape[0])
    if film.pixels.ndim == 3 and film.pixels.shape[2] > 4:
        raise InputError(f"Film.pixels has the shape {film.pixels.shape}, which is a 3D scan's.")
    return replace(film, pixels=convert_to_grayscale(film.pixels))


def is_dicomdir(path: Path) -> bool:
    """Return whether `path` is named DICOMDIR, in any case."""
    return path.name.upper() == "DICOMDIR"


def read_film(path: Path) -> Film:
    """Read the film at `path`, upright and in square pixels.

    Raises:
        InputError: The file is unreadable, in an unsupported format or outside the size limits.
    """
    try:
        if is_zip(path):
            from growth_assessment.io.dicom.archive import extract_film

            with extract_film(path) as extracted_path:
                return read_film(extracted_path)
        if is_dicom(path):
            from growth_assessment.io.dicom.film import read_dicom_film

            return read_dicom_film(path)
        # Given a path, Pillow maps a TIFF into memory, which corrupts it on EXIF rotation.
        with path.open("rb") as file, Image.open(file) as image:
            seek_main_page(image)
            check_film_size(*image.size)
            check_declared_size(
                image.size, 1, _SMALL_IMAGE_PIXELS + path.stat().st_size * _MAX_PIXELS_PER_BYTE
            )
            pixel_scale = compute_pixel_scale(*read_pixel_sides(image))
            ImageOps.exif_transpose(image, in_place=True)
            return create_film(_decode_intensities(image), pixel_scale, Calibration())
    except UnidentifiedImageError:
        raise InputError(describe_unsupported_format(path)) from None
    except Image.DecompressionBombError:
        raise _create_size_limit_error() from None
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged ({error})"
        raise InputError(f"The file cannot be read: {cause}.") from None


def check_film_size(width: int, height: int) -> None:
    """Raise InputError if the size is over `MAX_PIXELS` or under `MIN_SIDE_PIXELS`."""
    if width * height > MAX_PIXELS:
        raise _create_size_limit_error()
    if min(width, height) < MIN_SIDE_PIXELS:
        raise WrongImageError(
            f"The image is too small to trace: {width}x{height} pixels, "
            f"and each side needs {MIN_SIDE_PIXELS}."
        )


def _create_size_limit_error() -> InputError:
    return InputError(f"The image is larger than the limit of {MAX_PIXELS // 10**6} megapixels.")


def _decode_intensities(image: Image.Image) -> Array:
    is_high_bit_depth = image.mode.startswith(("I", "F"))
    if not is_high_bit_depth and image.mode != "L":
        image = image.convert("L")
    return convert_to_grayscale(np.asarray(image))


def convert_to_grayscale(pixels: Array) -> Array:
    """Convert (rows, columns) or (rows, columns, channels) to finite intensities."""
    if pixels.ndim == 3 and pixels.shape[2] >= 3:
        luminance = pixels[..., :3] @ np.array([0.299, 0.587, 0.114], dtype=np.float32)
        pixels = luminance if pixels.dtype.kind == "f" else luminance.round().astype(pixels.dtype)
    elif pixels.ndim == 3:
        pixels = pixels[..., 0]
    if pixels.dtype.kind == "f":
        return np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


_MAX_PAGE_COUNT = 64
_PREVIEW_OR_MASK_BITS = 0b101  # of a TIFF page's NewSubfileType
_MAX_PREVIEW_AREA_FRACTION = 0.3  # of the largest page, for a preview that is not marked as one
_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)


def seek_main_page(image: Image.Image) -> None:
    """Select the one full-resolution page of a TIFF. Other formats stay as they are."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return
    areas = {
        index: image.width * image.height
        for index, _ in enumerate(islice(ImageSequence.Iterator(image), _MAX_PAGE_COUNT))
        if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _PREVIEW_OR_MASK_BITS
    }
    if not areas:
        raise InputError("The TIFF has only a preview page. Export the film at its full size.")
    min_area = _MAX_PREVIEW_AREA_FRACTION * max(areas.values())
    main_indices = [index for index, area in areas.items() if area >= min_area]
    if len(main_indices) > 1:
        raise WrongImageError(
            "The TIFF has several full-size pages. Save each film as its own file."
        )
    image.seek(main_indices[0])


def read_pixel_sides(image: Image.Image) -> tuple[float, float]:
    """Return a pixel's relative width and height, as they are after the EXIF orientation."""
    exif = image.getexif()
    densities = [
        image.info.get("jfif_density"),
        image.info.get("aspect"),
        None if image.format == "TIFF" else image.info.get("dpi"),  # 1 for an absent TIFF tag
        (exif.get(ExifTags.Base.XResolution), exif.get(ExifTags.Base.YResolution)),
    ]
    for x_density, y_density in filter(None, densities):
        if x_density and y_density and x_density != y_density:
            if exif.get(ExifTags.Base.Orientation) in _TRANSPOSING_ORIENTATIONS:
                return float(x_density), float(y_density)
            return float(y_density), float(x_density)
    return 1.0, 1.0


def describe_unsupported_format(path: Path) -> str:
    """Return the error message for a file that Pillow cannot identify, judged by its content."""
    with path.open("rb") as file:
        prefix = file.read(12)
    if prefix.startswith(b"%PDF"):
        return (
            "The file is a PDF. Export the film itself from the imaging software as DICOM, PNG "
            "or JPEG."
        )
    if prefix.startswith((b"ftyphe", b"ftypmif1"), 4):
        return "The file is a HEIC image, which cannot be decoded. Save it as JPEG or PNG."
    return "The file is neither a supported image format nor DICOM."
