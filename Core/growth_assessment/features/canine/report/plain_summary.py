"""The canines in plain language, for the patient and family."""

from growth_assessment.core.report import PlainSummary, ReportFigure
from growth_assessment.features.canine.result import Canine, CanineAssessment

_SIDES = {13: "right", 23: "left"}
_LOCATIONS = {
    "palatal": "towards the roof of the mouth",
    "buccal": "towards the lip",
    "mid-alveolar": "in line with the other teeth",
}
_MIN_ERUPTION_AGE_YEARS = 11
_EXPLANATION = (
    "The upper canines are the pointed teeth beside the four front teeth. They usually come "
    "through the gum at about 11 to 13 years of age."
)


def build_plain_summary(
    assessment: CanineAssessment, age_years: float | None, figure: ReportFigure | None
) -> PlainSummary:
    """Summarize each canine. One that needs review is described only as a possibility."""
    canines = assessment.canines
    is_normal = all(
        canine
        and canine.position.is_normally_erupted
        and not (canine.needs_review or canine.resorption)
        for canine in canines.values()
    )
    if is_normal:
        findings = ["Both upper canines appear to have come through."]
        uncertainty = (
            "The computer has had little testing on real scans. A look in the mouth can confirm it."
        )
    else:
        findings = [_describe_canine(number, canine) for number, canine in canines.items()]
        uncertainty = (
            "The computer has not been tested on real canines that are stuck in the jaw, so "
            "rely on your clinician's reading of the scan."
        )
    explanation = _EXPLANATION
    if age_years is not None and age_years < _MIN_ERUPTION_AGE_YEARS:
        explanation += " Before then, it is normal for them to be inside the jaw."
    if figure and assessment.detected_canines:
        explanation += " In the picture, the right one is green and the left one blue."
    return PlainSummary("The upper canine teeth", explanation, findings, uncertainty, figure)


def _describe_canine(number: int, canine: Canine | None) -> str:
    side = _SIDES[number]
    if canine is None:
        return (
            f"The computer did not find the {side} canine. That does not mean that it is missing: "
            "your clinician needs to check the scan."
        )
    position = canine.position
    verb = "may" if canine.needs_review else "appears to"
    if position.is_erupted is None:
        sentences = [f"It is not clear whether the {side} canine has come through."]
    elif position.is_normally_erupted:
        sentences = [f"The {side} canine {verb} have come through."]
    elif position.is_erupted:
        sentences = [f"The {side} canine {verb} have come through further forward than usual."]
    else:
        location = f", {_LOCATIONS[position.side]}" if position.side else ""
        sentences = [f"The {side} canine {verb} be inside the jaw{location}."]
    if canine.contacts:
        sentences.append(f"It {verb} touch the root of a neighbouring tooth.")
    if any(grade != "none" for grade in canine.resorption.values()):
        sentences.append("Your clinician has recorded some loss of root on a neighbouring tooth.")
    if canine.needs_review:
        sentences.append("Your clinician still needs to check this.")
    return " ".join(sentences)
