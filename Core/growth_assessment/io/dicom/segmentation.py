"""The teeth of a scan as a DICOM Segmentation in the scan's study."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.valuerep import format_number_as_ds

from growth_assessment import __version__
from growth_assessment.core.masks import resample_to_grid
from growth_assessment.core.scan import Scan
from growth_assessment.core.scene_image import ToothSegment
from growth_assessment.io.dicom.derived_objects import (
    EQUIPMENT,
    PRODUCT_NAME,
    REPORT_SERIES_NUMBER,
    copy_patient_and_study,
    create_dataset,
    read_instances,
    read_source_header,
)
from growth_assessment.io.dicom.source_search import DicomSource
from growth_assessment.io.scan_files import LPS_TO_RAS

_TEETH_SERIES_NUMBER = REPORT_SERIES_NUMBER + 1
# highdicom reads these before it copies the source's values, and rejects nonstandard ones.
_EMPTY_KEYWORDS = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_PERMANENT_TEETH = (
    *("CentralIncisor", "LateralIncisor", "Canine", "FirstPremolar", "SecondPremolar"),
    *("FirstMolar", "SecondMolar", "ThirdMolar"),
)
_DECIDUOUS_TEETH = (*_PERMANENT_TEETH[:3], "FirstMolar", "SecondMolar")
_QUADRANTS = ("MaxillaryRight", "MaxillaryLeft", "MandibularLeft", "MandibularRight")


def create_segmentation(teeth: Sequence[ToothSegment], source: DicomSource) -> Dataset:
    """Return `teeth` as a binary Segmentation whose frames have the pixels of `source`'s frames.

    Args:
        teeth: The segments, whose matrices lead to the scene's IJK.
        source: The scan's DICOM frames.
    """
    grid = source.grid
    assert grid is not None
    masks = _resample_teeth(teeth, source)
    boxes = [grid.get_crop_slices(mask) for mask in masks.values()]
    start, stop = min(box[0].start for box in boxes), max(box[0].stop for box in boxes)
    header = read_source_header(source.slices[0].path)
    frame_headers = _create_frame_headers(header, source, range(start, stop))
    segmentation = highdicom.seg.Segmentation(
        source_images=list(frame_headers.values()),
        pixel_array=_stack_masks(list(masks.values()), boxes, grid, range(start, stop)),
        segmentation_type="BINARY",
        segment_descriptions=[
            _describe_segment(segment_number, tooth)
            for segment_number, tooth in enumerate(masks, 1)
        ],
        series_instance_uid=uid.generate_uid(None),
        series_number=_TEETH_SERIES_NUMBER,
        sop_instance_uid=uid.generate_uid(None),
        instance_number=1,
        content_label="TEETH",
        content_description="Upper teeth, by FDI number",
        series_description=f"{PRODUCT_NAME} teeth (research use)",
        **EQUIPMENT,
    )
    copy_patient_and_study(header, segmentation)
    _replace_references(segmentation, source, frame_headers)
    if not header.get("FrameOfReferenceUID"):
        del segmentation.FrameOfReferenceUID, segmentation.PositionReferenceIndicator
    return segmentation


def get_tooth_code(number: int) -> Code:
    """Return the SNOMED CT code of an FDI number, from CID 4018 or 4019, or else "Tooth"."""
    quadrant, position = divmod(number, 10)
    prefix, names, group = "Permanent", list(_PERMANENT_TEETH), codes.CID4018
    if quadrant > 4:
        prefix, names, group = "Deciduous", list(_DECIDUOUS_TEETH), codes.CID4019
    code: Code = codes.SCT.Tooth
    if 1 <= quadrant <= 8 and 1 <= position <= len(names):
        keyword = f"{prefix}{_QUADRANTS[(quadrant - 1) % 4]}{names[position - 1]}Tooth"
        code = group.concepts.get(keyword, code)
    return code


def _resample_teeth(teeth: Sequence[ToothSegment], source: DicomSource) -> dict[ToothSegment, Scan]:
    """Return each tooth's mask as a crop of the source's grid."""
    assert source.grid is not None and source.scene_to_source is not None
    scene_to_ras = source.grid.ijk_to_ras @ source.scene_to_source
    masks = {}
    for tooth in teeth:
        mask = Scan(tooth.mask.voxels, scene_to_ras @ tooth.mask.ijk_to_ras)
        if resampled := resample_to_grid(source.grid, mask):
            masks[tooth] = resampled
    return masks


def _stack_masks(
    masks: Sequence[Scan], boxes: Sequence[tuple[slice, ...]], grid: Scan, slice_indices: range
) -> Any:
    """Return a label map of `slice_indices`, or one channel for each mask if any overlap."""
    shifted_boxes = [
        (slice(k.start - slice_indices.start, k.stop - slice_indices.start), j, i)
        for k, j, i in boxes
    ]
    labels = np.zeros((len(slice_indices), *grid.voxels.shape[1:]), np.uint8)
    for label, (mask, box) in enumerate(zip(masks, shifted_boxes, strict=True), 1):
        labels[box][mask.voxels] = label
    if np.count_nonzero(labels) == sum(np.count_nonzero(mask.voxels) for mask in masks):
        return labels
    channels = np.zeros((*labels.shape, len(masks)), np.uint8)
    for index, (mask, box) in enumerate(zip(masks, shifted_boxes, strict=True)):
        channels[*box, index] = mask.voxels
    return channels


def _describe_segment(segment_number: int, tooth: ToothSegment) -> Any:
    code = get_tooth_code(tooth.number)
    algorithm = None
    if tooth.algorithm_type != "MANUAL":
        algorithm = highdicom.AlgorithmIdentificationSequence(
            name=PRODUCT_NAME,
            family=codes.DCM.ArtificialIntelligence,
            version=_convert_to_ascii(f"{__version__} {tooth.model}", 64).strip(),
        )
    description = highdicom.seg.SegmentDescription(
        segment_number=segment_number,
        segment_label=f"{tooth.number} {code.meaning.removesuffix(' tooth')}",
        segmented_property_category=codes.SCT.AnatomicalStructure,
        segmented_property_type=code,
        algorithm_type=tooth.algorithm_type,
        algorithm_identification=algorithm,
        display_color=highdicom.color.CIELabColor.from_rgb(*tooth.color),
    )
    description.SegmentDescription = _convert_to_ascii(tooth.description, 1024)
    return description


def _convert_to_ascii(text: str, max_length: int) -> str:
    return text.encode("ascii", "replace").decode().replace("\\", "/")[:max_length]


def _create_frame_headers(
    header: Dataset, source: DicomSource, slice_indices: range
) -> dict[int, Dataset]:
    """Return a conformant single-frame CT header for each of `slice_indices`.

    highdicom accepts only conformant sources, and many CBCT exports are not. These headers have
    the geometry that our reader derived, and temporary UIDs that `_replace_references` replaces.
    """
    assert source.grid is not None
    first_slice = source.slices[0]
    normal = np.cross(first_slice.orientation[:3], first_slice.orientation[3:])
    step_mm = (LPS_TO_RAS @ source.grid.ijk_to_ras)[:3, 2] @ normal
    shared_values = {
        **dict.fromkeys(_EMPTY_KEYWORDS),
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "StudyInstanceUID": header.StudyInstanceUID,
        "SeriesInstanceUID": header.SeriesInstanceUID,
        "FrameOfReferenceUID": header.get("FrameOfReferenceUID") or uid.generate_uid(None),
        "LossyImageCompression": "01" if header.get("LossyImageCompression") == "01" else "00",
        "Rows": header.Rows,
        "Columns": header.Columns,
        "ImageOrientationPatient": _format_decimals(first_slice.orientation),
        "PixelSpacing": _format_decimals(first_slice.spacing_mm),
        "SliceThickness": _format_decimals([round(step_mm, 6)]),
        "SpacingBetweenSlices": _format_decimals([round(step_mm, 6)]),
    }
    return {
        index: create_dataset(
            SOPInstanceUID=uid.generate_uid(None),
            ImagePositionPatient=_format_decimals(source.slices[index].position),
            **shared_values,
        )
        for index in slice_indices
    }


def _replace_references(
    segmentation: Dataset, source: DicomSource, frame_headers: Mapping[int, Dataset]
) -> None:
    """Make `segmentation` refer to the files and frames of `source`, not to `frame_headers`."""
    instances = read_instances(source)
    slices = {
        header.SOPInstanceUID: source.slices[index] for index, header in frame_headers.items()
    }
    for frame in segmentation.PerFrameFunctionalGroupsSequence:
        (derivation,) = frame.DerivationImageSequence
        reference = deepcopy(derivation.SourceImageSequence[0])  # the segments share one item
        dicom_slice = slices[reference.ReferencedSOPInstanceUID]
        instance = instances[dicom_slice.path]
        reference.update(instance.create_reference())
        if instance.is_multi_frame:
            reference.ReferencedFrameNumber = dicom_slice.frame + 1
        derivation.SourceImageSequence = [reference]
    references_by_series = defaultdict(list)
    for instance in instances.values():
        references_by_series[instance.series_uid].append(instance.create_reference())
    segmentation.ReferencedSeriesSequence = [
        create_dataset(SeriesInstanceUID=series_uid, ReferencedInstanceSequence=references)
        for series_uid, references in references_by_series.items()
    ]
    del segmentation.SourceImageSequence


def _format_decimals(values: Any) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]
