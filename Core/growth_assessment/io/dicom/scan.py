"""Reading a scan from DICOM. Only the intensities and the geometry are returned."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.io import scan_checks
from growth_assessment.io.dicom.inventory import MIN_SLICES
from growth_assessment.io.dicom.pixels import check_pixels, read_frames, restore_sign
from growth_assessment.io.dicom.series import (
    Slice,
    Stack,
    has_dicomdir,
    list_dicom_files,
    read_stacks,
    select_series,
)
from growth_assessment.io.film import is_dicomdir
from growth_assessment.io.scan_files import LPS_TO_RAS

# As a fraction of the slice step. Positions are often rounded, and a missing slice gives 0.5.
_MAX_POSITION_RESIDUAL = 0.3


def read_dicom_scan(path: Path, series: str | None) -> Scan:
    """Read the scan in a DICOM directory or file. `series` selects one among several."""
    stacks = _find_volume_stacks(path.parent if is_dicomdir(path) else path)
    return read_stack_scan(select_series(stacks, series))


def order_slices(stack: Stack) -> tuple[list[Slice], Array]:
    """Return the slices of `stack` in the order of its scan, with the IJK-to-RAS matrix."""
    return _compute_slice_geometry(_drop_repeated_slices(stack.slices))


def read_stack_scan(stack: Stack) -> Scan:
    """Decode the slices of `stack` as a scan."""
    slices, ijk_to_ras = order_slices(stack)
    shape = (len(slices), *stack.shape)
    scan_checks.check_header(shape[::-1], stack.stored_dtype.itemsize, ijk_to_ras)
    with _translate_decoder_errors():
        check_pixels(slices[0].path)
    voxels = np.empty(shape, stack.stored_dtype)
    slice_indices: dict[Path, dict[int, int]] = defaultdict(dict)
    for k, dicom_slice in enumerate(slices):
        slice_indices[dicom_slice.path][dicom_slice.frame] = k

    def load_frames(file: Path) -> None:
        for frame, pixels in zip(range(len(slice_indices[file])), read_frames(file), strict=False):
            voxels[slice_indices[file].pop(frame)] = pixels

    with _translate_decoder_errors(), ThreadPoolExecutor(4) as pool:
        list(pool.map(load_frames, slice_indices))
    if any(slice_indices.values()):
        raise scan_checks.create_truncated_error()
    voxels = restore_sign(voxels, stack.bits_stored)
    slopes, intercepts = np.array(
        [(dicom_slice.slope, dicom_slice.intercept) for dicom_slice in slices]
    ).T
    assumptions = max((dicom_slice.assumptions for dicom_slice in slices), key=len)
    return Scan(scan_checks.apply_rescale(voxels, slopes, intercepts), ijk_to_ras, assumptions)


def _drop_repeated_slices(slices: list[Slice]) -> list[Slice]:
    """Drop each file that repeats another's position and pixels. Other overlaps are refused."""
    if any(dicom_slice.frame or not dicom_slice.position.size for dicom_slice in slices):
        return slices
    by_position: dict[tuple[float, ...], Slice] = {}
    for dicom_slice in slices:
        first = by_position.setdefault(tuple(dicom_slice.position.round(3)), dicom_slice)
        if first is not dicom_slice:
            with _translate_decoder_errors():
                if not np.array_equal([*read_frames(first.path)], [*read_frames(dicom_slice.path)]):
                    return slices
    return list(by_position.values()) if len(by_position) >= MIN_SLICES else slices


@contextmanager
def _translate_decoder_errors() -> Iterator[None]:
    """Suppress decoder warnings, and convert decoder exceptions to InputError."""
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except (MemoryError, InputError):
            raise
        except Exception:  # neither pydicom nor GDCM has a single exception type for a damaged file
            raise scan_checks.create_truncated_error() from None


def _find_volume_stacks(path: Path) -> list[Stack]:
    """Return the 3D stacks at `path`, or raise InputError with the reason that there is none.

    Subdirectories are searched if the directory has a DICOMDIR or contains no scan itself.
    """
    if not path.is_dir():
        stacks = read_stacks([path])
    else:
        stacks = [] if has_dicomdir(path) else read_stacks(list_dicom_files(path, False))
        if not any(stack.is_volume for stack in stacks):
            stacks = read_stacks(list_dicom_files(path, True))
    if volumes := [stack for stack in stacks if stack.is_volume]:
        return [stack for stack in volumes if stack.is_tomogram] or volumes
    if not stacks:
        raise InputError("No DICOM image was found, or it is damaged.")
    if any(stack.is_tomogram and len(stack.slices) >= MIN_SLICES for stack in stacks):
        raise scan_checks.create_multichannel_error()
    if counts := [len(stack.slices) for stack in stacks if stack.is_tomogram]:
        if max(counts) == 1 and not path.is_dir():
            raise InputError(
                "The file is one slice of a scan. Give the folder that holds them all."
            )
        raise InputError(f"Slices are missing: the longest series has only {max(counts)}.")
    raise InputError("The DICOM holds only 2D images, such as films, and no 3D scan.")


def _compute_slice_geometry(slices: Sequence[Slice]) -> tuple[list[Slice], Array]:
    """Sort `slices` along their normal, and return them with the IJK-to-RAS matrix.

    The slice step may be oblique to the normal, as with a tilted gantry.
    """
    if not all(
        dicom_slice.position.size and dicom_slice.orientation.size for dicom_slice in slices
    ):
        raise scan_checks.create_no_orientation_error()
    if not all(dicom_slice.spacing_mm.size for dicom_slice in slices):
        raise InputError("The DICOM states no pixel spacing, so nothing could be measured.")
    if np.ptp([dicom_slice.spacing_mm for dicom_slice in slices], axis=0).max() > 1e-3:
        raise InputError("The slices differ in pixel spacing, so they are not one scan.")
    row_direction, column_direction = slices[0].orientation.reshape(2, 3)
    normal = np.cross(row_direction, column_direction)
    ordered = sorted(slices, key=lambda dicom_slice: float(dicom_slice.position @ normal))
    positions = np.array([dicom_slice.position for dicom_slice in ordered])
    step = (positions[-1] - positions[0]) / (len(ordered) - 1)
    residuals = positions - positions[0] - np.outer(range(len(ordered)), step)
    gaps_mm = np.diff(positions @ normal)
    if gaps_mm.min() < 1e-3:
        raise InputError(
            "Some slices have the same position: the spacing is 0, or scans are mixed."
        )
    if np.linalg.norm(residuals, axis=1).max() > _MAX_POSITION_RESIDUAL * gaps_mm.mean():
        median_gap_mm = np.median(gaps_mm)
        raise InputError(
            f"Slices are missing or unevenly spaced: the median gap is {median_gap_mm:.3g} mm, "
            f"but one gap is {gaps_mm[abs(gaps_mm - median_gap_mm).argmax()]:.3g} mm."
        )
    row_mm, column_mm = slices[0].spacing_mm
    axes = np.column_stack([row_direction * column_mm, column_direction * row_mm, step])
    return ordered, LPS_TO_RAS @ create_affine(axes, positions[0])
