"""The diagnosis in plain language, for the patient and family."""

from collections.abc import Sequence

from growth_assessment.core.report import PlainSummary, ReportEntry, ReportFigure
from growth_assessment.features.landmarks.diagnosis import Classification, Diagnosis
from growth_assessment.features.landmarks.result import TracedFilm

DERIVED_UNCERTAINTY = "Side views made from a 3D scan have not been tested against real X-rays."
# By the keys of `diagnosis.RULES`. The two jaws' own positions are left to the clinician's pages.
_TOPICS = {
    "skeletal_class": "how the jaws line up",
    "vertical_pattern": "the slope of the lower jaw",
    "upper_incisors": "the tilt of the upper front teeth",
    "lower_incisors": "the tilt of the lower front teeth",
    "overjet": "the gap between the upper and lower front teeth",
    "overbite": "the depth of the bite",
}
_LENGTH_KEYS = ("overjet", "overbite")
# Each class but the usual one, as a subject and a predicate that follows a modal verb.
_FINDINGS = {
    "skeletal_class": {
        "II": ("Compared with the upper jaw, the lower jaw", "sit further back than usual"),
        "III": ("Compared with the upper jaw, the lower jaw", "sit further forward than usual"),
    },
    "vertical_pattern": {
        "high": ("The lower jaw", "slope more steeply than usual"),
        "low": ("The lower jaw", "slope less steeply than usual"),
    },
    "upper_incisors": {
        "proclined": ("The upper front teeth", "lean further forward than usual"),
        "retroclined": ("The upper front teeth", "lean further back than usual"),
    },
    "lower_incisors": {
        "proclined": ("The lower front teeth", "lean further forward than usual"),
        "retroclined": ("The lower front teeth", "lean further back than usual"),
    },
    "overjet": {
        "increased": ("The upper front teeth", "stand further ahead of the lower ones than usual"),
        "reverse": ("The lower front teeth", "stand ahead of the upper ones"),
    },
    "overbite": {
        "deep": ("The upper front teeth", "cover more of the lower ones than usual"),
        "open": ("If the bite was closed for the picture, the front teeth", "have no overlap"),
    },
}


def build_plain_summary(entry: ReportEntry, figure: ReportFigure) -> PlainSummary:
    """Summarize the TracedFilm in `entry`. A class that needs review is named, but withheld."""
    traced_film: TracedFilm = entry.result
    diagnosis = traced_film.diagnosis
    sentences = []
    normal_topics, borderline_topics, withheld_topics = [], [], []
    for key, topic in _TOPICS.items():
        if (classification := diagnosis.classifications.get(key)) is None:
            continue
        if entry.review_reasons or _needs_review(diagnosis, key, classification):
            withheld_topics.append(topic)
        elif classification.name in _FINDINGS[key]:
            sentences.append(_describe_class(key, classification))
        elif classification.alternative:
            borderline_topics.append(topic)
        else:
            normal_topics.append(topic)
    findings = [" ".join(sentences)] if sentences else []
    if normal_topics:
        findings.append(f"Nothing unusual was measured in {_join_topics(normal_topics)}.")
    if borderline_topics:
        findings.append(f"The result is borderline for {_join_topics(borderline_topics)}.")
    uncertainty = "The measuring points can be a few millimetres off, and faces vary a lot."
    if traced_film.is_derived:
        uncertainty += f" {DERIVED_UNCERTAINTY}"
    if withheld_topics:
        uncertainty += (
            " Some points need your clinician's check first, so nothing is said here about "
            f"{_join_topics(withheld_topics)}."
        )
    source = "A side view made from the 3D scan" if traced_film.is_derived else "The side X-ray"
    reference = "most people of this age" if diagnosis.has_age else "most adults"
    return PlainSummary(
        "The jaws and the bite",
        f"{source} shows how the jaws and front teeth fit together, compared with {reference}.",
        findings or ["There is no answer until your clinician has checked the picture."],
        uncertainty,
        figure,
    )


def _describe_class(key: str, classification: Classification) -> str:
    subject, predicate = _FINDINGS[key][classification.name]
    if classification.alternative:
        return f"{subject} may {predicate}, but this is borderline."
    return f"{subject} {'appear' if subject.endswith('teeth') else 'appears'} to {predicate}."


def _needs_review(diagnosis: Diagnosis, key: str, classification: Classification) -> bool:
    has_improbable_length = key in _LENGTH_KEYS and diagnosis.has_improbable_scale
    return has_improbable_length or bool(classification.flagged_points)


def _join_topics(topics: Sequence[str]) -> str:
    *leading_topics, last_topic = topics
    return " and ".join(filter(None, [", ".join(leading_topics), last_topic]))
