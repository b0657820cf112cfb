"""Reading of a cohort's reference canines from label maps or STL files, onto the scan's grid."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.head_orientation import transform_scan
from growth_assessment.core.jaw_anatomy import CANINES
from growth_assessment.core.masks import compute_volume_mm3, crop_to_mask
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.core.scan_sampling import sample_mask
from growth_assessment.datasets.cohort import Case
from growth_assessment.features.canine.stl_masks import read_stl_mask
from growth_assessment.features.canine.symmetry import compute_midline_offset_mm
from growth_assessment.io.scan_files import read_scan

_FDI_NUMBERS = {
    10 * quadrant + tooth_type for quadrant in range(1, 9) for tooth_type in range(1, 9)
}
_MAX_LABEL_COUNT = 150
_MIN_COMPONENT_MM3 = 30
_MAX_MASK_MM3 = 3000
_MIN_MIDLINE_OFFSET_MM = 3


def read_reference_canines(
    case: Case, scan: Scan, to_upright: Array | None = None
) -> Mapping[int, Scan]:
    """Return the case's reference masks by FDI number, as crops of the scan's grid.

    A mask without an FDI label is numbered by its side, or by the table's `tooth` column. With
    `to_upright`, the masks are transformed by it, and the sides are those of the upright head.
    """
    numbered: dict[int, Scan] = {}
    unnumbered: list[Scan] = []
    for path in resolve_mask_paths(case):
        try:
            for number, mask in _read_masks(path, scan):
                if number in numbered:
                    raise InputError(f"Tooth {number} is given twice.")
                if number:
                    numbered[number] = mask
                else:
                    unnumbered.append(mask)
        except InputError as error:
            raise InputError(f"The mask {path.name}: {error}") from None
    if to_upright is not None:
        scan = transform_scan(scan, to_upright)
        numbered = {number: transform_scan(mask, to_upright) for number, mask in numbered.items()}
        unnumbered = [transform_scan(mask, to_upright) for mask in unnumbered]
    unused_numbers = [number for number in CANINES if number not in numbered]
    if len(unnumbered) > len(unused_numbers):
        raise case.row.create_error(
            "mask", "holds more than two teeth: label the canines 13 and 23"
        )
    if unnumbered:
        numbered |= _assign_numbers(unnumbered, unused_numbers, case, scan)
    return numbered


def resolve_mask_paths(case: Case) -> list[Path]:
    """Return the paths in the case's `mask` column, which separates them by "|"."""
    names = [name.strip() for name in case.row.get_text("mask").replace("\\", "/").split("|")]
    if not any(names):
        raise InputError(f"{case.row.source_location} names no mask.")
    return [_resolve_mask_path(case, name) for name in names if name]


def _resolve_mask_path(case: Case, name: str) -> Path:
    """Resolve `name` against the table's directory, or that of an image with an absolute path."""
    path = case.row.directory / name
    beside_image = case.image.parent / name
    if not Path(case.row.get_text("image")).is_absolute() or not beside_image.exists():
        return path
    if path.exists() and not path.samefile(beside_image):
        raise case.row.create_error(
            "mask", "lies beside both the table and the image: give its full path"
        )
    return beside_image


def _read_masks(path: Path, scan: Scan) -> Iterator[tuple[int | None, Scan]]:
    if path.suffix.lower() == ".stl":
        yield from ((None, component) for component in _split_components(read_stl_mask(path, scan)))
        return
    label_masks = _split_labels(read_scan(path))
    if set(label_masks) & set(CANINES) or set(label_masks) <= _FDI_NUMBERS:
        yield from (
            (number, _resample_to_scan(label_masks[number], scan))
            for number in CANINES
            if number in label_masks
        )
    elif len(label_masks) > len(CANINES):
        raise InputError(f"It has {len(label_masks)} labels, and none of them is 13 or 23.")
    else:
        for label_mask in label_masks.values():
            yield from (
                (None, _resample_to_scan(component, scan))
                for component in _split_components(label_mask)
            )


def _split_labels(labels: Scan) -> dict[int, Scan]:
    values = labels.voxels
    is_float = values.dtype.kind == "f"
    has_fractions = is_float and any((plane != plane.round()).any() for plane in values)
    if has_fractions or values.min() < 0 or int(values.max()) >= 2**16:
        raise InputError("It holds greys, not labels.")
    values = values.astype(np.uint16) if is_float else values
    boxes = {label: box for label, box in enumerate(ndimage.find_objects(values), 1) if box}
    if len(boxes) > _MAX_LABEL_COUNT:
        raise InputError("It holds greys, not labels.")
    label_masks = {}
    for label, box in boxes.items():
        origin = labels.to_ras(np.array([axis_slice.start for axis_slice in box[::-1]]))
        label_masks[label] = Scan(
            values[box] == label, create_affine(labels.ijk_to_ras[:3, :3], origin)
        )
    return label_masks


def _split_components(mask: Scan) -> list[Scan]:
    """Split `mask` into one connected component for each tooth, omitting tiny components."""
    if compute_volume_mm3(mask) > _MAX_MASK_MM3:
        raise InputError(f"Its {compute_volume_mm3(mask):.0f} mm³ are too much for two canines.")
    labels, _ = ndimage.label(mask.voxels, np.ones((3, 3, 3)))
    large_labels = np.flatnonzero(
        np.bincount(labels[mask.voxels]) * mask.voxel_mm3 > _MIN_COMPONENT_MM3
    )
    if not len(large_labels):
        raise InputError(f"Its {compute_volume_mm3(mask):.0f} mm³ are too little for a canine.")
    return [crop_to_mask(Scan(labels == label, mask.ijk_to_ras)) for label in large_labels]


def _resample_to_scan(mask: Scan, scan: Scan) -> Scan:
    box = scan.crop_around(mask.get_voxel_centers(), mask.spacing_mm.max())
    inside = sample_mask(mask, box.to_ras(np.indices(box.size.tolist()).T))
    if not inside.any():
        raise InputError("It lies outside the scan. Check that the two belong together.")
    return crop_to_mask(Scan(inside, box.ijk_to_ras))


def _assign_numbers(
    masks: Sequence[Scan], unused_numbers: list[int], case: Case, scan: Scan
) -> dict[int, Scan]:
    if len(masks) == len(unused_numbers):
        right_to_left = sorted(masks, key=lambda mask: -mask.get_voxel_centers()[:, 0].mean())
        return dict(zip(unused_numbers, right_to_left, strict=True))
    if (stated_number := case.row.get_number("tooth")) is not None:
        if stated_number not in CANINES:
            raise case.row.create_error("tooth", "is neither 13 nor 23")
        return {int(stated_number): masks[0]}
    right_mm = compute_midline_offset_mm(scan, masks[0].get_voxel_centers().mean(axis=0))
    if right_mm is None or abs(right_mm) < _MIN_MIDLINE_OFFSET_MM:
        raise case.row.create_error(
            "mask", "is on no clear side: give 13 or 23 in a column 'tooth'"
        )
    return {13 if right_mm > 0 else 23: masks[0]}
