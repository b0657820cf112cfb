"""Validation and decoding of the pixel data of a DICOM file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom import encaps, uid
from pydicom.filereader import read_partial
from pydicom.pixels.utils import iter_pixels

from growth_assessment.core.geometry import Array
from growth_assessment.io.declared_sizes import DEFLATE_RATIO, check_declared_size, check_frame
from growth_assessment.io.dicom.header import check_transfer_syntax, get_frame_count, read_header

_PIXEL_DATA_HEADER_BYTES = 12
_PIXEL_FORMAT = ("Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")


def check_pixels(path: Path) -> None:
    """Raise InputError if the file cannot hold its declared pixels. Nothing is decoded."""
    with path.open("rb") as file:
        header = read_header(file)
        check_transfer_syntax(header)
        syntax = header.file_meta.get("TransferSyntaxUID")
        if syntax and syntax.is_encapsulated:
            check_frame(
                next(_iterate_compressed_frames(file, header), b""), header.Columns, header.Rows
            )
        else:
            ratio = DEFLATE_RATIO if syntax == uid.DeflatedExplicitVRLittleEndian else 1
            value_bytes = header.BitsAllocated // 8 * get_frame_count(header)
            check_declared_size(
                (header.Columns, header.Rows), value_bytes, path.stat().st_size * ratio
            )


def read_frames(path: Path) -> Iterator[Array]:
    """Yield each frame's stored values, without rescaling or color conversion."""
    with path.open("rb") as file:
        syntax = _read_transfer_syntax(file)
        if syntax in (None, uid.DeflatedExplicitVRLittleEndian):  # pydicom cannot stream these
            dataset = pydicom.dcmread(path, force=True)
            dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            yield from iter_pixels(dataset, raw=True)
        elif syntax.is_encapsulated:
            header = read_header(file)
            yield from (
                _decompress_frame(frame, header)
                for frame in _iterate_compressed_frames(file, header)
            )
        else:
            yield from iter_pixels(file, raw=True)


def _read_transfer_syntax(file: BinaryIO) -> uid.UID | None:
    """Return the validated transfer syntax, without parsing the dataset. `file` is rewound."""
    header = read_partial(file, stop_when=lambda *_: True, force=True)
    file.seek(0)
    check_transfer_syntax(header)
    syntax: uid.UID | None = header.file_meta.get("TransferSyntaxUID")
    return syntax


def _iterate_compressed_frames(file: BinaryIO, header: pydicom.Dataset) -> Iterator[bytes]:
    file.seek(_PIXEL_DATA_HEADER_BYTES, 1)
    return encaps.generate_frames(file, number_of_frames=get_frame_count(header))


def _decompress_frame(frame: bytes, header: pydicom.Dataset) -> Array:
    """Decode one compressed `frame` with GDCM, which supports every standard codec.

    GDCM receives a minimal dataset, so that it returns the stored values unchanged.
    """
    import SimpleITK

    check_frame(frame, header.Columns, header.Rows)
    dataset = pydicom.Dataset()
    for keyword in _PIXEL_FORMAT:
        dataset.add(header[keyword])
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.SOPInstanceUID = uid.generate_uid()
    if header.get("SamplesPerPixel") == 3:  # as RGB, so that GDCM converts no declared color space
        dataset.SamplesPerPixel = 3
        dataset.PhotometricInterpretation = "RGB"
        dataset.PlanarConfiguration = 0
    else:
        dataset.SamplesPerPixel = 1
        dataset.PhotometricInterpretation = "MONOCHROME2"
    dataset.PixelData = encaps.encapsulate([frame])
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = header.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "frame.dcm"
        dataset.save_as(path, enforce_file_format=True)
        image = SimpleITK.ReadImage(str(path), imageIO="GDCMImageIO")
    return np.asarray(SimpleITK.GetArrayFromImage(image)[0])


_SAMPLE_ROW_COUNT = 2000
_MIN_HOUNSFIELD = -1024
_MIN_NEGATIVE_FRACTION = 0.01
_MIN_NEGATIVE_MAGNITUDE = 100  # saturated pixels and masks would only become -1
_MIN_CROSSING_RATIO = 10


def restore_sign(pixels: Array, bits_stored: int) -> Array:
    """Return `pixels`, reinterpreted in place as signed if they wrap around at zero.

    An image is continuous, so its adjacent pixels step across zero if it is signed, and across
    the middle of the range if it is unsigned. Whichever crossing is far more frequent decides.
    """
    if pixels.dtype.kind != "u" or not 12 <= bits_stored <= 8 * pixels.itemsize:
        return pixels
    modulus = 2**bits_stored
    rows = pixels.reshape(-1, pixels.shape[-1])
    sample = rows[:: max(1, len(rows) // _SAMPLE_ROW_COUNT)].astype(np.int64)
    small_step = modulus // 16
    # 12 bits hold either Hounsfield units from -1024 to 3071 or values from -2048 to 2047.
    thresholds = [modulus + _MIN_HOUNSFIELD, modulus // 2] if bits_stored == 12 else [modulus // 2]
    middle_crossings = {
        threshold: (_find_steps_across(sample, threshold) < small_step).sum()
        for threshold in thresholds
    }
    first_negative = min(thresholds, key=middle_crossings.__getitem__)
    is_negative = sample >= first_negative
    is_far_below_zero = is_negative & (sample < modulus - _MIN_NEGATIVE_MAGNITUDE)
    if is_far_below_zero.mean() < _MIN_NEGATIVE_FRACTION:
        return pixels
    zero_crossings = (_find_steps_across(sample, first_negative) > modulus - small_step).sum()
    if zero_crossings <= _MIN_CROSSING_RATIO * middle_crossings[first_negative]:
        return pixels
    signed = pixels.view(f"i{pixels.itemsize}")
    if bits_stored < 8 * pixels.itemsize:
        for plane in signed:
            plane[plane >= first_negative] -= modulus
    return signed


def _find_steps_across(rows: Array, threshold: int) -> Array:
    """Return the differences of adjacent pixels that lie on opposite sides of `threshold`."""
    is_above = rows >= threshold
    return np.asarray(abs(np.diff(rows))[is_above[:, 1:] != is_above[:, :-1]])
