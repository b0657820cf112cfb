"""Reading a film from DICOM. Only the intensities and the pixel size are returned."""

import math
import struct
import warnings
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut

from growth_assessment.core.calibration import MAX_ENLARGEMENT, Calibration, get_stated_pixel_size
from growth_assessment.core.errors import InputError, WrongImageError
from growth_assessment.core.film import UNIT_SCALE, Film, PixelScale, compute_pixel_scale
from growth_assessment.core.geometry import Array
from growth_assessment.io.dicom.header import is_scan_image, read_header, read_numbers
from growth_assessment.io.dicom.pixels import check_pixels, read_frames, restore_sign
from growth_assessment.io.film import check_film_size, create_film

_DECODING_ERRORS = (AttributeError, EOFError, KeyError, TypeError, ValueError, struct.error)
_SPACING_KEYWORDS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")


def read_dicom_film(path: Path) -> Film:
    """Read a single-frame DICOM image with its calibration."""
    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote the patient's name
        header = read_header(path)
        try:
            if is_scan_image(header):
                raise WrongImageError("The file is part of a 3D scan, not a lateral cephalogram.")
            check_film_size(int(header.Columns), int(header.Rows))
            check_pixels(path)
        except _DECODING_ERRORS:
            raise InputError("The DICOM file is damaged, or holds no image.") from None
        pixel_scale = _get_pixel_scale(header)
        calibration = _read_calibration(header)
        try:
            (frame,) = read_frames(path)
            pixels = _convert_to_intensities(frame, header)
        except (*_DECODING_ERRORS, RuntimeError):
            raise InputError("The DICOM file's pixel data is truncated or damaged.") from None
    return create_film(pixels, pixel_scale, calibration)


def _get_pixel_scale(header: pydicom.Dataset) -> PixelScale:
    """Return the scale to square pixels from the first usable spacing, or the aspect ratio."""
    aspect_scale = compute_pixel_scale(*_read_pixel_sides(header, "PixelAspectRatio"))
    for keyword in _SPACING_KEYWORDS:
        sides = _read_pixel_sides(header, keyword)
        scale = compute_pixel_scale(*sides)
        if scale == UNIT_SCALE and get_stated_pixel_size(*sides) is None:
            continue
        if aspect_scale != UNIT_SCALE and not np.allclose(scale, aspect_scale, rtol=0.02):
            raise InputError(
                f"The DICOM's {keyword} and PixelAspectRatio state different pixel shapes, so "
                "its angles are uncertain. Export the film again with square pixels."
            )
        return scale
    return aspect_scale


def _convert_to_intensities(frame: Array, header: pydicom.Dataset) -> Array:
    """Apply the photometric interpretation and the rescale, so that bone is bright."""
    photometric = str(header.get("PhotometricInterpretation"))
    if photometric == "PALETTE COLOR":
        return apply_color_lut(frame, header)
    if frame.ndim == 3:
        # The first sample is the intensity both in true YBR and in equal RGB declared as YBR.
        return frame[..., 0] if photometric.startswith("YBR") else frame
    pixels = frame
    bits_stored = int(header.BitsStored)
    if pixels.dtype.kind == "u" and bits_stored <= 16:
        shift = 16 - bits_stored  # a signed film is centered on zero, unlike Hounsfield units
        restored = restore_sign(pixels.astype(np.uint16) << shift, 16)
        pixels = restored >> shift if restored.dtype.kind == "i" else pixels
    if photometric == "MONOCHROME1":
        pixels = ~pixels if pixels.dtype.kind == "i" else 2**bits_stored - 1 - pixels
    slope = next(filter(None, read_numbers(header, "RescaleSlope")), 1)
    intercept = next(iter(read_numbers(header, "RescaleIntercept")), 0)
    return pixels if (slope, intercept) == (1, 0) else pixels.astype(np.float32) * slope + intercept


def _read_calibration(header: pydicom.Dataset) -> Calibration:
    pixel_spacing, imager_spacing, scanned_spacing = (
        get_stated_pixel_size(*_read_pixel_sides(header, keyword)) for keyword in _SPACING_KEYWORDS
    )
    detector_spacing = imager_spacing or scanned_spacing
    if pixel_spacing is None and detector_spacing is None:
        return Calibration()
    is_corrected = header.get("PixelSpacingCalibrationType") or (
        pixel_spacing
        and detector_spacing
        and not math.isclose(pixel_spacing, detector_spacing, rel_tol=1e-3)
    )
    if pixel_spacing and is_corrected:  # the device has already corrected for enlargement
        return Calibration(pixel_spacing, "header", 1.0)
    if detector_spacing:
        return Calibration(detector_spacing, "detector", _read_enlargement(header))
    return Calibration(pixel_spacing, "header")


def _read_pixel_sides(header: pydicom.Dataset, keyword: str) -> tuple[float, float]:
    """Return (width, height), or zeros if the element is absent. DICOM lists the height first."""
    sides = read_numbers(header, keyword) or [0.0]
    return sides[-1], sides[0]


def _read_enlargement(header: pydicom.Dataset) -> float | None:
    factors = read_numbers(header, "EstimatedRadiographicMagnificationFactor") + [
        to_detector / to_patient
        for to_detector in read_numbers(header, "DistanceSourceToDetector")
        for to_patient in read_numbers(header, "DistanceSourceToPatient")
        if to_patient
    ]
    # A detector image is always enlarged, so a factor of 1 is a placeholder.
    return next((factor for factor in factors if 1 < factor <= MAX_ENLARGEMENT), None)
