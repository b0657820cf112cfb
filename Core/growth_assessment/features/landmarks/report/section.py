"""The tracing's section of a patient report."""

from collections.abc import Sequence

from growth_assessment.core.report import ReportEntry, ReportSection
from growth_assessment.features.landmarks.report.finding_text import UNITS, describe_norm_coverage
from growth_assessment.features.landmarks.report.overlay import (
    create_anatomy_canvas,
    render_landmark_layer,
)
from growth_assessment.features.landmarks.report.pdf_page import (
    build_ceph_page,
    find_abnormal_measures,
)
from growth_assessment.features.landmarks.report.plain_summary import build_plain_summary
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.landmarks.spec import SPEC
from growth_assessment.reporting.figures import create_image_figure

_MEASURE_LINES = (("ANB", "SNA", "SNB"), ("Wits", "FMA", "IMPA", "Co-Pog"))
_DIAGNOSIS_LIMITATION = (
    "The diagnosis follows fixed rules, and was not checked against clinical diagnoses. The "
    "built-in norms come from secondary sources."
)
_MODEL_LIMITATION = "The shipped tracing model was not checked on young children or local films."


def build_report_section(entry: ReportEntry) -> ReportSection:
    """Return the section for `entry`, whose result is a TracedFilm."""
    traced_film: TracedFilm = entry.result
    assert entry.pixels is not None
    canvas = create_anatomy_canvas(entry.pixels, traced_film)
    unlabelled_figure = create_image_figure(canvas.render_image())
    overlay = render_landmark_layer(canvas, traced_film)
    limitations = [_DIAGNOSIS_LIMITATION]
    if traced_film.tracing.model:
        limitations.append(_MODEL_LIMITATION)
    return ReportSection(
        SPEC.title,
        entry.format_source(),
        [traced_film.diagnosis.summary or "The tracing is not complete"],
        _build_details(traced_film),
        traced_film.warnings,
        build_ceph_page(entry.name, traced_film, overlay),
        figure=create_image_figure(overlay),
        plain_summary=build_plain_summary(entry, unlabelled_figure),
        limitations=limitations,
    )


def _format_measurements(traced_film: TracedFilm, names: Sequence[str]) -> str:
    texts = []
    for name in names:
        measurement = traced_film.measurements[name]
        if measurement.value is None:
            continue
        unit = UNITS[measurement.unit]
        text = f"{name} {measurement.value:z.1f}{unit} ±{measurement.uncertainty:.1f}"
        if measurement.occlusal_plane:
            text += f" on the {measurement.occlusal_plane} plane"
        if measurement.needs_review:
            text += " (check)"
        texts.append(text)
    return ", ".join(texts)


def _build_details(traced_film: TracedFilm) -> list[str]:
    lines = [" ".join(notes)] if (notes := traced_film.diagnosis.notes) else []
    for measure_names in _MEASURE_LINES:
        if measurements := _format_measurements(traced_film, measure_names):
            lines.append(f"{measurements}.")
    for side, names in find_abnormal_measures(traced_film).items():
        if names:
            lines.append(f"Over 2 SD {side} the norm: {', '.join(names)}.")
    if coverage := describe_norm_coverage(traced_film):
        lines.append(coverage)
    return lines
