"""The PDF page of a maturity result."""

from PIL.Image import Image
from reportlab.lib.colors import linearlyInterpolatedColor, toColor
from reportlab.platypus import Flowable

from growth_assessment.core.patient import Patient
from growth_assessment.core.probabilities import format_probability
from growth_assessment.features.cvm.point_classifiers import METHODS
from growth_assessment.features.cvm.report import maturity_text
from growth_assessment.features.cvm.result import Maturity
from growth_assessment.features.cvm.stages import DESCRIPTIONS, STAGES, TIMING
from growth_assessment.reporting import page

GRAD_CAM_LEGEND = "The red tint shows where the image classifier looked."
_LEGEND_TEXT = (
    "Conc is a lower border's depth over its length, BAR a body's base over its anterior height, "
    "and PAR its posterior over its anterior height. Orange points still need a check."
)


def build_cvm_page(
    case: str, patient: Patient, maturity: Maturity, overlay: Image, has_grad_cam: bool
) -> page.Page:
    """Build the page with the stage, overlay, probabilities and ratios."""
    legend_text = f"{_LEGEND_TEXT} {GRAD_CAM_LEGEND}" if has_grad_cam else _LEGEND_TEXT
    ratio_table = page.create_table(
        [["Ratio", ""], *maturity_text.build_ratio_rows(maturity)], (135, 35), []
    )
    model_names = [maturity.neck.tracing.model, maturity.image.model if maturity.image else None]
    content = [
        page.create_paragraph(maturity.headline, page.ANSWER),
        page.create_paragraph(maturity.timing, page.LEAD),
        *(page.create_paragraph(warning, page.WARNING) for warning in maturity.warnings),
        page.create_image(overlay, page.WIDTH_POINTS, 330),
        page.create_paragraph(legend_text, page.SMALL),
        page.arrange_columns([_build_probability_column(maturity), [ratio_table]], (345, 178)),
        page.create_paragraph(maturity_text.describe_vertebrae(maturity), page.NOTE_BOLD),
        page.create_paragraph("Typical of each stage", page.HEADING),
        *(
            page.create_paragraph(f"CS{stage}. {DESCRIPTIONS[stage]} {TIMING[stage]}", page.NOTE)
            for stage in STAGES
        ),
    ]
    provenance = (
        f"Points staged by: {METHODS[maturity.neck.method]}. "
        f"Models: {', '.join(filter(None, [*model_names, maturity.points_model]))}."
    )
    return page.Page(
        "Skeletal maturity",
        f"{case} · {patient.format_description()}",
        content,
        technical_details=[page.create_paragraph(provenance, page.SMALL)],
    )


def _build_probability_column(maturity: Maturity) -> list[Flowable]:
    min_color, max_color = toColor("white"), toColor("#6fb1d9")
    shading = [
        (
            "BACKGROUND",
            (column, row),
            (column, row),
            linearlyInterpolatedColor(min_color, max_color, 0, 1, probability),
        )
        for row, probabilities in enumerate(
            maturity_text.get_source_probabilities(maturity).values(), 1
        )
        for column, probability in enumerate(probabilities.clip(0, 1).tolist(), 1)
    ]
    rows = [maturity_text.STAGE_HEADER, *maturity_text.build_probability_rows(maturity)]
    return [
        page.create_table(rows, (80, *[40] * len(STAGES)), shading),
        page.create_paragraph(
            f"Before the peak (CS1-3): {format_probability(maturity.before_peak_probability)}",
            page.HEADING,
        ),
        page.create_paragraph(maturity_text.format_basis(maturity)),
    ]
