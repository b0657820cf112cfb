"""The sheet for the surgeon on one unerupted canine. It states facts, and recommends nothing."""

from collections.abc import Sequence

from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Flowable

from growth_assessment.features.canine.report import canine_text, panorama, root_sections
from growth_assessment.features.canine.report.images import CanineImages
from growth_assessment.features.canine.result import NAMES, Canine
from growth_assessment.features.canine.spec import MEASUREMENTS
from growth_assessment.features.canine.teeth import Teeth
from growth_assessment.reporting import page
from growth_assessment.reporting.patient.summary_page import (
    build_limitations_box,
    build_review_paragraphs,
)
from growth_assessment.reporting.scan_images import create_montage

_HEADLINE = ParagraphStyle("surgeon's headline", page.ANSWER, fontSize=11, leading=14)
_POSITION_LABELS = {
    "d_mm": "Tip above the occlusal plane",
    "sector": "Sector (1 distal, 5 mesial)",
    "alpha_degrees": "Angle to the midline",
    "tilt_degrees": "Tilt from the vertical",
    "length_mm": "Length",
    "apex_state": "Apex",
    "root_curvature_degrees": "Root curvature",
}
_ACCESS_KEYS = (
    "buccal_bone_mm",
    "palatal_bone_mm",
    "follicle_width_mm",
    "nasal_distance_mm",
    "sinus_distance_mm",
)
_SPECS = {spec.key: spec for spec in MEASUREMENTS}
_PRIMARY_NUMBER_OFFSET = 40  # from a permanent tooth's FDI number to its predecessor's
_MAX_ROOT_COUNT = 2
_ROW_HEIGHT_POINTS = 11
_PANORAMA_HEIGHT_POINTS = 153
_NOTE = (
    "Unerupted does not mean impacted: upper canines usually erupt at about 11 to 13 years. Bone "
    "cover is the thinnest bone between the follicle and the jaw's surface, without the mucosa. An "
    "adjacent tooth can make it several mm too thick, so check it in the slices. A distance to a "
    "root can be 2 mm or more off: judge contact on the sections. Only a clinician grades "
    "resorption."
)


def needs_surgeon_page(canine: Canine) -> bool:
    """Return whether `canine` is unerupted, or palatal and not known to have erupted."""
    position = canine.position
    return position.is_erupted is False or (
        position.is_erupted is None and position.side == "palatal"
    )


def build_surgeon_page(
    subject: str, images: CanineImages, canine: Canine, limitations: Sequence[str]
) -> page.Page:
    """Lay out the position, access, adjacent roots and images of `canine`."""
    headline = f"{NAMES[canine.number]}: {canine_text.format_summary(canine)}"
    content = [
        page.create_paragraph(headline, _HEADLINE),
        *build_review_paragraphs(canine.review_reasons),
        page.create_paragraph(_describe_access(canine, images.result.teeth)),
        page.arrange_columns(_build_tables(canine), (180, 178, 165)),
        page.create_paragraph(_format_null_reasons(canine), page.NOTE),
        *_build_overview(images),
        page.create_image(images.crop_slices(canine.number), page.WIDTH_POINTS, 130),
        *_build_root_sections(images, canine),
        page.create_paragraph(_NOTE, page.SMALL),
        *build_limitations_box(limitations),
    ]
    return page.Page(f"Surgeon's sheet for {canine.number}", subject, content)


def _describe_access(canine: Canine, teeth: Teeth) -> str:
    """Describe the crown's side of the arch, the thinner bone cover and the primary canine."""
    sentences = []
    if (offset_mm := canine.position.buccal_offset_mm) is None:
        sentences.append("The crown's side of the arch could not be measured.")
    else:
        side = "buccal" if offset_mm > 0 else "palatal"
        sentences.append(f"The crown's centre measures {abs(offset_mm):.1f} mm {side} to the arch.")
    measures = canine.measures
    buccal_mm, palatal_mm = measures["buccal_bone_mm"], measures["palatal_bone_mm"]
    if buccal_mm is not None and palatal_mm is not None:
        if abs(buccal_mm - palatal_mm) < 1:
            sentences.append("The bone cover on the two sides is within 1 mm.")
        else:
            side = "buccal" if buccal_mm < palatal_mm else "palatal"
            sentences.append(f"The bone cover measures thinner on the {side} side.")
    primary_number = canine.number + _PRIMARY_NUMBER_OFFSET
    if (primary := teeth.by_number.get(primary_number)) and primary.mask.voxels.any():
        sentences.append(f"The primary canine {primary_number} appears to be present.")
    return " ".join([*sentences, "The choice of approach is the surgeon's."])


def _build_tables(canine: Canine) -> list[list[Flowable]]:
    def format_value(key: str) -> str:
        return canine_text.format_measurement(_SPECS[key], canine)

    position_rows = [[label, format_value(key)] for key, label in _POSITION_LABELS.items()]
    access_rows = [[_SPECS[key].table_label, format_value(key)] for key in _ACCESS_KEYS]
    root_rows = [
        [
            str(number),
            canine_text.format_root_gap(canine, number) if gap else "not found",
            canine_text.format_grade(canine, number)
            if number in canine.near_roots or number in canine.resorption
            else "",
        ]
        for number, gap in canine.roots.items()
    ]
    tables = [
        ([["Position", ""], *position_rows], (122, 46)),
        ([["Access", ""], *access_rows], (86, 80)),
        ([["Root", "Distance", "Resorption"], *root_rows], (30, 76, 57)),
    ]
    style = [
        ("FONT", (0, 0), (0, 0), page.BOLD_FONT_NAME, 7.5),
        ("TEXTCOLOR", (0, 0), (0, 0), page.ACCENT_COLOR),
    ]
    return [[page.create_table(rows, widths, style, _ROW_HEIGHT_POINTS)] for rows, widths in tables]


def _format_null_reasons(canine: Canine) -> str:
    return " ".join(
        f"{_SPECS[key].table_label}, not measured: {finding.null_reason}"
        for key, finding in canine.findings.items()
        if finding.null_reason
    )


def _build_overview(images: CanineImages) -> list[Flowable]:
    """Return the panorama, or without one the frontal view, beside the view from below."""
    overview = images.panorama or images.views["From the front"]
    columns = [
        [page.create_image(image, width_points, _PANORAMA_HEIGHT_POINTS)]
        for image, width_points in ((overview, 320), (images.views["From below"], 192))
    ]
    caption = canine_text.IMAGE_CAPTION
    if images.panorama:
        caption += f" Panorama: {panorama.CAPTION}"
    return [page.arrange_columns(columns, (329, 194)), page.create_paragraph(caption, page.SMALL)]


def _build_root_sections(images: CanineImages, canine: Canine) -> list[Flowable]:
    roots_to_grade = images.result.assessment.roots_to_grade
    numbers = [number for number, nearest in roots_to_grade.items() if nearest is canine]
    content: list[Flowable] = []
    for number in numbers[:_MAX_ROOT_COUNT]:
        montage = create_montage([images.root_sections[number]])
        content += [
            page.create_paragraph(f"Root of {number}", page.HEADING),
            page.create_image(montage, page.WIDTH_POINTS, 70),
        ]
    if content:
        content.append(page.create_paragraph(root_sections.CAPTION, page.SMALL))
    return content
