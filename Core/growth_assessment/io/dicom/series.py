"""Grouping of DICOM files into scans. No patient detail is kept."""

import os
import re
import string
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import AXES, SLICE_ORDER, SLICE_STEP
from growth_assessment.io.dicom.header import (
    get_frame_count,
    hash_patient,
    read_header,
    read_integer,
    read_numbers,
)
from growth_assessment.io.dicom.inventory import MIN_SLICES
from growth_assessment.io.file_formats import is_dicom
from growth_assessment.io.film import is_dicomdir

_MAX_FRAMES = 20_000
_AXIAL_ORIENTATION = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
# These distinguish scans whose slices each have a SeriesInstanceUID of their own.
_ACQUISITION_KEYWORDS = (
    "StudyInstanceUID",
    "FrameOfReferenceUID",
    "SeriesNumber",
    "StudyDate",
    "SeriesTime",
    "SeriesDescription",
)


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of a file. Its geometry is in L, P, S mm, and empty where the file has none."""

    path: Path
    frame: int
    instance: str
    position: Array
    orientation: Array  # along a row, then down a column
    spacing_mm: Array  # between rows, then between columns
    slope: float
    intercept: float
    assumptions: tuple[str, ...] = ()  # keys from `scan_assumptions`


@dataclass(frozen=True, eq=False)
class Stack:
    """Parallel slices of one series and size."""

    uid: str
    number: str
    shape: tuple[int, int]
    stored_dtype: np.dtype[Any]
    is_grayscale: bool
    is_tomogram: bool  # False for a scout, a film or a screenshot
    slices: list[Slice]
    bits_stored: int
    patient_key: int
    acquisition_keys: tuple[int | None, ...]  # hashes of _ACQUISITION_KEYWORDS

    @property
    def is_volume(self) -> bool:
        """Whether the stack is grayscale and has enough slices to be a scan."""
        return self.is_grayscale and len(self.slices) >= MIN_SLICES

    def is_compatible(self, other: "Stack") -> bool:
        """Return whether the slices of `other` belong to the same scan as this stack's."""
        orientation = self.slices[0].orientation
        other_orientation = other.slices[0].orientation
        return (
            (self.uid, self.shape, self.stored_dtype, self.is_grayscale, self.is_tomogram)
            == (other.uid, other.shape, other.stored_dtype, other.is_grayscale, other.is_tomogram)
            and self.patient_key == other.patient_key
            and (bool(self.uid) or self.acquisition_keys == other.acquisition_keys)
            and orientation.shape == other_orientation.shape
            and abs(orientation - other_orientation).max(initial=0) < 1e-3
        )


def list_dicom_files(directory: Path, include_subdirectories: bool) -> Iterator[Path]:
    """Yield the DICOM files in `directory` in sorted order, except hidden ones and DICOMDIR."""
    for root, subdirectories, names in os.walk(directory):
        subdirectories[:] = sorted(
            subdirectory
            for subdirectory in subdirectories
            if include_subdirectories and subdirectory[0] != "."
        )
        for path in (Path(root, name) for name in sorted(names) if name[0] != "."):
            if not is_dicomdir(path) and path.is_file() and is_dicom(path):
                yield path


def has_dicomdir(directory: Path) -> bool:
    """Return whether `directory` contains a DICOMDIR index."""
    return any(map(is_dicomdir, directory.iterdir()))


def read_stacks(files: Iterable[Path]) -> list[Stack]:
    """Read the headers of `files`, drop duplicates and group the slices into stacks."""
    file_stacks: dict[object, Stack] = {}
    for file_stack in filter(None, map(read_stack, files)):
        first_slice = file_stack.slices[0]
        # A copy of a file has the same key.
        file_stacks.setdefault(
            (
                file_stack.patient_key,
                file_stack.uid,
                first_slice.instance,
                first_slice.position.tobytes(),
            ),
            file_stack,
        )
    multi_frame_stacks = [stack for stack in file_stacks.values() if len(stack.slices) > 1]
    single_slices = [stack for stack in file_stacks.values() if len(stack.slices) == 1]
    stacks: list[Stack] = []
    for file_stack in _clear_per_slice_identifiers(single_slices):
        if stack := next((stack for stack in stacks if stack.is_compatible(file_stack)), None):
            stack.slices.extend(file_stack.slices)
        else:
            stacks.append(file_stack)
    return [*stacks, *multi_frame_stacks]


def _clear_per_slice_identifiers(single_slices: Sequence[Stack]) -> Iterator[Stack]:
    """Clear each identifier that occurs at only one position, since it identifies no series."""
    positions: dict[object, set[bytes]] = defaultdict(set)
    for stack in single_slices:
        for identifier in (stack.uid, *stack.acquisition_keys):
            positions[identifier].add(stack.slices[0].position.tobytes())
    for stack in single_slices:
        if stack.slices[0].position.size and (not stack.uid or len(positions[stack.uid]) == 1):
            keys = tuple(key if len(positions[key]) > 1 else None for key in stack.acquisition_keys)
            yield replace(stack, uid="", acquisition_keys=keys)
        else:
            yield stack


def read_stack(path: Path) -> Stack | None:
    """Read one file's header as a stack, or return None if it has no image.

    A damaged file also gives None, and is reported later as a missing slice.
    """
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:  # pydicom's warnings are suppressed because they quote personal details
            return _parse_stack(read_header(file), path)
        except Exception:  # pydicom has no single exception type for a damaged file
            return None


def _parse_stack(header: pydicom.Dataset, path: Path) -> Stack | None:
    frame_count = get_frame_count(header)
    if not 0 < frame_count <= _MAX_FRAMES:
        return None
    slices = [_parse_slice(header, path, frame) for frame in range(frame_count)]
    is_scout = "LOCALIZER" in (header.get("ImageType") or ())
    bits_allocated = read_integer(header, "BitsAllocated")
    bits_stored = read_integer(header, "BitsStored", bits_allocated)
    value_bytes = min(bits_allocated // 8, 2) if bits_stored <= 16 else bits_allocated // 8
    return Stack(
        uid=str(header.get("SeriesInstanceUID", "")),
        number=str(read_integer(header, "SeriesNumber")),
        shape=(int(header.Rows), int(header.Columns)),
        stored_dtype=np.dtype(f"{'ui'[header.PixelRepresentation]}{value_bytes}"),
        is_grayscale=header.PhotometricInterpretation.startswith("MONOCHROME"),
        is_tomogram=not is_scout
        and (header.get("Modality") == "CT" or slices[0].position.size > 0),
        slices=slices,
        bits_stored=bits_stored,
        patient_key=hash_patient(header),
        acquisition_keys=tuple(
            hash((keyword, str(header.get(keyword)))) for keyword in _ACQUISITION_KEYWORDS
        ),
    )


def _parse_slice(header: pydicom.Dataset, path: Path, frame: int) -> Slice:
    per_frame_groups = header.get("PerFrameFunctionalGroupsSequence")
    groups = [
        *([per_frame_groups[frame]] if per_frame_groups else []),
        *header.get("SharedFunctionalGroupsSequence", []),
    ]

    def read_frame_values(sequence: str, keyword: str, count: int) -> Array:
        items = [item for group in groups for item in group.get(sequence, [])]
        for item in (*items, header):
            if len(values := read_numbers(item, keyword)) == count:
                return np.array(values)
        return np.empty(0)

    position = read_frame_values("PlanePositionSequence", "ImagePositionPatient", 3)
    orientation = read_frame_values("PlaneOrientationSequence", "ImageOrientationPatient", 6)
    assumptions = []
    has_position = bool(
        per_frame_groups and "PlanePositionSequence" in per_frame_groups[frame] and position.size
    )
    if get_frame_count(header) > 1 and not has_position:
        # Older multi-frame files give at most the first position, and a step.
        step_mm = read_frame_values("PixelMeasuresSequence", "SpacingBetweenSlices", 1).sum()
        assumptions.append(SLICE_ORDER if orientation.size else AXES)
        if not step_mm:
            step_mm = read_frame_values("PixelMeasuresSequence", "SliceThickness", 1).sum()
            assumptions.append(SLICE_STEP)
        if position.size or step_mm:
            orientation = orientation if orientation.size else np.array(_AXIAL_ORIENTATION)
            position = position if position.size else np.zeros(3)
            position += frame * step_mm * np.cross(orientation[:3], orientation[3:])
    slope = read_frame_values("PixelValueTransformationSequence", "RescaleSlope", 1).sum() or 1.0
    intercept = read_frame_values("PixelValueTransformationSequence", "RescaleIntercept", 1).sum()
    sign = -1 if header.PhotometricInterpretation == "MONOCHROME1" else 1
    spacing_mm = read_frame_values("PixelMeasuresSequence", "PixelSpacing", 2)
    if not spacing_mm.size:  # one value stands for square pixels
        spacing_mm = read_frame_values("PixelMeasuresSequence", "PixelSpacing", 1).repeat(2)
    instance = str(header.get("SOPInstanceUID") or path)
    return Slice(
        path,
        frame,
        instance,
        position,
        orientation,
        spacing_mm,
        sign * slope,
        sign * intercept,
        tuple(assumptions),
    )


def select_series(volumes: Sequence[Stack], series: str | None) -> Stack:
    """Return the stack whose name or UID is `series`, or the only one if `series` is empty.

    Raises:
        InputError: No stack matches, or several do. The message lists the choices.
    """
    stacks_by_name = name_stacks(volumes)
    # A spreadsheet may write series 3 as 003 or 3.0.
    requested = re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", (series or "").strip().lower())
    matches = [
        stack for name, stack in stacks_by_name.items() if requested in ("", name, stack.uid)
    ]
    if len(matches) == 1:
        return matches[0]
    problem = f"holds {len(matches)} scans" if matches else f"has no series '{series}'"
    choices = "; ".join(
        f"series {name}, {_describe_stack(stack)}" for name, stack in stacks_by_name.items()
    )
    raise InputError(
        f"The DICOM {problem}. Choose one with --series, or in the series column of a "
        f"cases.csv: {choices}."
    )


def name_stacks(volumes: Sequence[Stack]) -> dict[str, Stack]:
    """Name each stack by its series number, with a letter suffix if several share a number."""
    by_number = defaultdict(list)
    for stack in sorted(
        volumes, key=lambda stack: (int(stack.number), stack.uid, stack.slices[0].instance)
    ):
        by_number[stack.number].append(stack)
    return {
        number + (_format_letter_suffix(index) if len(stacks) > 1 else ""): stack
        for number, stacks in by_number.items()
        for index, stack in enumerate(stacks)
    }


def _format_letter_suffix(index: int) -> str:
    return string.ascii_lowercase[index % 26] * (index // 26 + 1)


def _describe_stack(stack: Stack) -> str:
    """Return the slice count, plane and size of `stack` as text.

    The text is logged, so it omits dates and series descriptions, which often contain a name.
    """
    first_slice = stack.slices[0]
    rows, columns = stack.shape
    plane_text = ""
    if first_slice.orientation.size:
        normal = np.cross(first_slice.orientation[:3], first_slice.orientation[3:])
        plane_text = ("sagittal ", "coronal ", "axial ")[abs(normal).argmax()]
    spacing_text = f" of {first_slice.spacing_mm[0]:.3g} mm" if first_slice.spacing_mm.size else ""
    return f"{len(stack.slices)} {plane_text}slices with {columns}x{rows} pixels{spacing_text}"
