"""The PDF page of a cephalometric analysis."""

from collections.abc import Sequence
from itertools import groupby

from PIL.Image import Image
from reportlab.graphics.shapes import Circle, Drawing, Line, Rect
from reportlab.lib.colors import HexColor
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Flowable

from growth_assessment.features.landmarks.report import finding_text
from growth_assessment.features.landmarks.result import Finding, TracedFilm
from growth_assessment.reporting import page

_COLUMNS_POINTS = (61, 41, 26, 54, 39, 36)
_ROW_HEIGHT_POINTS = 9.6
_BODY_HEIGHT_POINTS = 600  # shared by the overlay and the tables
_MIN_OVERLAY_POINTS = 260
_FONT_SIZE_POINTS = 7.2
_MAX_FULL_SIZE_NAME_LENGTH = 18
_GAUGE_SD = 4
_DIAGNOSIS_STYLE = ParagraphStyle(
    "diagnosis", page.BODY, fontName=page.BOLD_FONT_NAME, fontSize=10, leading=13, spaceAfter=2
)
_LEGEND_TEXT = (
    "Green points were placed automatically, blue ones were checked or placed by a person, and "
    "orange ones still need a check, as do the orange values that rest on them. Error is what the "
    "points' own uncertainty carries into a value: nominally 95%, and less on films unlike those "
    "that the model was trained on. The bands show one and two SD. "
    "A norm in brackets is an adult reference, and the value is not compared with it. "
    "A norm written as a range is a convention, and gives no SD count. SN-Occlusal, "
    "FH-Occlusal, overjet and overbite use the bisecting occlusal plane."
)


def build_ceph_page(case: str, traced: TracedFilm, overlay: Image) -> page.Page:
    """Build the page with the overlay, the summary and the tables of findings."""
    findings = traced.shown_findings
    columns = _split_findings(findings)
    table_height_points = _ROW_HEIGHT_POINTS * max(map(_count_rows, columns))
    overlay_height_points = max(_BODY_HEIGHT_POINTS - table_height_points, _MIN_OVERLAY_POINTS)
    half_width = page.WIDTH_POINTS / 2
    tables = [[_build_findings_table(column)] if column else [] for column in columns]
    content = [
        *_build_diagnosis(traced),
        page.arrange_columns(
            [[page.create_image(overlay, 300, overlay_height_points)], _build_summary(traced)],
            (310, 213),
        ),
        page.arrange_columns(tables, (half_width + 3, half_width - 3)),
        page.create_paragraph(_LEGEND_TEXT, page.SMALL),
    ]
    model = traced.tracing.model
    technical_details = [
        page.create_paragraph(_format_norm_sources(findings), page.SMALL),
        page.create_paragraph(f"Model: {model}" if model else "Traced by hand", page.SMALL),
    ]
    subject = f"{case} · {traced.patient.format_description()}"
    return page.Page("Cephalometric analysis", subject, content, (), technical_details)


def _build_diagnosis(traced: TracedFilm) -> list[Flowable]:
    diagnosis = traced.diagnosis
    if not diagnosis.summary:
        return []
    return [
        page.create_paragraph(diagnosis.summary, _DIAGNOSIS_STYLE),
        page.create_paragraph(" ".join(diagnosis.notes), page.NOTE),
    ]


def _count_rows(findings: Sequence[Finding]) -> int:
    """Return the number of table rows, with the header and the analyses' titles."""
    return 1 + len(findings) + len({finding.analysis for finding in findings})


def _split_findings(findings: Sequence[Finding]) -> tuple[Sequence[Finding], Sequence[Finding]]:
    """Split `findings` between analyses into the two columns of the most similar height."""
    indices = [
        index
        for index in range(1, len(findings))
        if findings[index].analysis != findings[index - 1].analysis
    ]
    splits = [(findings[:index], findings[index:]) for index in (*indices, len(findings))]
    return min(splits, key=lambda columns: max(map(_count_rows, columns)))


def find_abnormal_measures(traced: TracedFilm) -> dict[str, list[str]]:
    """Return the names of the measures more than 2 SD "above" and "below" a norm."""
    side_by_name: dict[str, str] = {}
    for finding in traced.shown_findings:
        if abs(finding.deviation_sd or 0) > 2:
            side_by_name.setdefault(
                finding.name, "above" if (finding.deviation or 0) > 0 else "below"
            )
    return {
        side: [name for name in side_by_name if side_by_name[name] == side]
        for side in ("above", "below")
    }


def _build_summary(traced: TracedFilm) -> list[Flowable]:
    shown_names = {finding.name for finding in traced.shown_findings}
    compared_names = {
        finding.name for finding in traced.shown_findings if finding.deviation_sd is not None
    }
    summary = [
        page.create_paragraph(
            "More than 2 SD from the norm" if compared_names else "Norms", page.HEADING
        )
    ]
    if compared_names:
        for side, names in find_abnormal_measures(traced).items():
            summary.append(
                page.create_paragraph(f"{side.capitalize()}: {', '.join(names) or 'none'}")
            )
        summary.append(
            page.create_paragraph(
                f"{len(compared_names)} of {len(shown_names)} measures have an SD count."
            )
        )
    if coverage := finding_text.describe_norm_coverage(traced):
        summary.append(page.create_paragraph(coverage))
    summary += [
        page.create_paragraph("Scale", page.HEADING),
        page.create_paragraph(traced.format_scale()),
    ]
    if traced.warnings:
        summary.append(page.create_paragraph("Before you rely on this", page.HEADING))
        summary += [page.create_paragraph(warning, page.WARNING) for warning in traced.warnings]
    return summary


def _build_findings_table(findings: Sequence[Finding]) -> Flowable:
    rows: list[list[object]] = [["", "Value", "Error", "Norm", "Deviation", ""]]
    style: list[object] = [("TEXTCOLOR", (2, 0), (3, -1), page.MUTED_COLOR)]
    for analysis, group in groupby(findings, key=finding_text.format_analysis_title):
        title_cell = (0, len(rows))
        style += [
            ("FONT", title_cell, title_cell, page.BOLD_FONT_NAME, 7.5),
            ("TEXTCOLOR", title_cell, title_cell, page.ACCENT_COLOR),
        ]
        rows.append([analysis])
        for finding in group:
            row_index = len(rows)
            if finding.measurement.needs_review:
                style.append(("TEXTCOLOR", (1, row_index), (2, row_index), page.WARNING_COLOR))
            if finding.deviation is None:
                style += [
                    ("SPAN", (4, row_index), (5, row_index)),
                    ("TEXTCOLOR", (4, row_index), (4, row_index), page.MUTED_COLOR),
                ]
            if len(finding.name) > _MAX_FULL_SIZE_NAME_LENGTH:
                font_size = _FONT_SIZE_POINTS * _MAX_FULL_SIZE_NAME_LENGTH / len(finding.name)
                style.append(("FONTSIZE", (0, row_index), (0, row_index), font_size))
            rows.append([finding.name, *finding_text.format_finding(finding), _draw_gauge(finding)])
    return page.create_table(rows, _COLUMNS_POINTS, style, _ROW_HEIGHT_POINTS)


def _draw_gauge(finding: Finding) -> Drawing | str:
    """Draw the deviation and its error over bands of 1 and 2 SD; "" without an SD."""
    deviation = finding.deviation_sd
    norm = finding.norm
    if deviation is None or not norm or not norm.sd:
        return ""
    width = 32
    height = 7

    def to_x(sd: float) -> float:
        return width / 2 * (1 + max(-1, min(1, sd / _GAUGE_SD)))

    gauge = Drawing(width, height)
    for sd, band_color in ((2, page.RULE_COLOR), (1, HexColor("#bcd6e6"))):
        gauge.add(
            Rect(to_x(-sd), 0, to_x(sd) - to_x(-sd), height, fillColor=band_color, strokeColor=None)
        )
    uncertainty_sd = (finding.measurement.uncertainty or 0) / norm.sd
    error_bar_xs = to_x(deviation - uncertainty_sd), to_x(deviation + uncertainty_sd)
    gauge.add(
        Line(
            error_bar_xs[0],
            height / 2,
            error_bar_xs[1],
            height / 2,
            strokeColor=page.TEXT_COLOR,
            strokeWidth=0.4,
        )
    )
    gauge.add(Circle(to_x(deviation), height / 2, 1.7, fillColor=page.TEXT_COLOR, strokeColor=None))
    return gauge


def _format_norm_sources(findings: Sequence[Finding]) -> str:
    norms = (finding.norm for finding in findings if finding.norm)
    return "Norms: " + " ".join(
        dict.fromkeys(f"{norm.source} ({norm.population})." for norm in norms)
    )
