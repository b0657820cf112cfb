"""The page for the patient and family, and the surgeon's sheet."""

import re
from dataclasses import replace

import numpy as np
import pytest

from growth_assessment.core.patient import Patient
from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.report import ReportEntry
from growth_assessment.core.tracing import Tracing
from growth_assessment.datasets.mean_head import load_mean_points
from growth_assessment.features.canine.report import plain_summary as canine_summary
from growth_assessment.features.canine.report_input import CanineReportInput
from growth_assessment.features.canine.result import assess_canines
from growth_assessment.features.cvm.report import plain_summary as cvm_summary
from growth_assessment.features.cvm.result import Maturity, StagedNeck
from growth_assessment.features.landmarks.report import plain_summary as landmarks_summary
from growth_assessment.workflows.patient_report.pdf import write_patient_pdf
from support.files import read_page_texts
from support.serial_films import create_pixels, create_traced_film
from support.tooth_phantoms import (
    compute_arch_position,
    create_jaw_phantom,
    create_phantom_scan,
    create_tooth_mask,
)

JARGON = re.compile(
    r"\b(class|CS\d|CVM|ANB|SD|skeletal|mandib\w+|maxill\w+|\w*erupted|impacted|palatal|buccal|"
    r"over(jet|bite)|incisors?|suture|resorption|voxels?|model|CBCT|should)\b",
    re.IGNORECASE,
)


def summarize_tracing(flagged_name=None):
    film = create_traced_film(12, shifts={"A": (40, 0)})
    landmarks = dict(film.tracing.landmarks)
    if flagged_name:
        landmark = landmarks[flagged_name]
        landmarks[flagged_name] = replace(
            landmark, proposal=replace(landmark.proposal, needs_review=True)
        )
    film = replace(film, tracing=replace(film.tracing, landmarks=landmarks))
    entry = ReportEntry("landmarks", "film", film.patient, film)
    return landmarks_summary.build_plain_summary(entry, None)


def test_diagnosis_is_a_suggestion_and_is_withheld_while_its_points_are_flagged():
    assert "lower jaw appears to sit further back" in summarize_tracing().findings[0]
    summary = summarize_tracing(flagged_name="B")
    assert "sit further" not in " ".join(summary.findings)
    assert "nothing is said here about how the jaws line up" in summary.uncertainty


@pytest.mark.parametrize(
    ("probabilities", "age_years", "clinician_stage", "expected_text", "has_marker"),
    [
        ([0, 0.9, 0.1, 0, 0, 0], 10, None, "suggest that the fastest growth is still to", True),
        ([0, 0, 0.05, 0.6, 0.35, 0], 13, None, "could also be a step more advanced", True),
        ([0, 0, 0.55, 0.45, 0, 0], 12, None, "could not give a clear answer", False),
        ([0, 0, 0, 0, 0, 1], 9, None, "could not give a clear answer", False),
        ([0, 0, 0.55, 0.45, 0, 0], 12, 4, "Your clinician's reading", True),
        ([0, 0, 0, 1, 0, 0], 34, None, "In an adult the growth spurt is over", False),
    ],
)
def test_timing_is_given_only_for_a_child_with_a_clear_or_recorded_stage(
    monkeypatch, probabilities, age_years, clinician_stage, expected_text, has_marker
):
    monkeypatch.setattr(Maturity, "_list_input_warnings", lambda self: [])
    tracing = Tracing.from_manual_points({n: load_mean_points()[n] for n in VERTEBRA_POINTS})
    neck = StagedNeck(tracing, clinician_stage=clinician_stage)
    maturity = Maturity(neck, None, None, np.array(probabilities, float), "", age_years)
    summary = cvm_summary.build_plain_summary(
        ReportEntry("cvm", "film", Patient(age_years), maturity)
    )
    assert expected_text in summary.findings[0]
    labels = [
        getattr(shape, "text", "") for shape in summary.figure.create_flowable(150, 90).contents
    ]
    assert ("Estimate" in labels) == has_marker


@pytest.fixture(scope="module")
def unerupted_teeth():
    tip = compute_arch_position(23, radius_mm=14, height_mm=12)
    return create_jaw_phantom({23: create_tooth_mask(tip)})


def test_unchecked_canine_is_a_possibility_and_a_missing_one_is_not_called_absent(unerupted_teeth):
    def describe_left_canine(assessment):
        return canine_summary.build_plain_summary(assessment, 9, None).findings[1]

    assessment = assess_canines(unerupted_teeth)
    text = describe_left_canine(assessment)
    assert text.startswith("The left canine may be inside the jaw, towards the roof of the mouth.")
    assert text.endswith("still needs to check this.")
    text = describe_left_canine(assess_canines(unerupted_teeth, checked=[23]))
    assert "appears to be inside the jaw" in text
    assert "needs to check" not in text
    text = describe_left_canine(replace(assessment, canines={**assessment.canines, 23: None}))
    assert "does not mean that it is missing" in text


def write_report(path, teeth):
    film = create_traced_film(12, shifts={"A": (40, 0)})
    canines = CanineReportInput(create_phantom_scan(teeth), teeth, assess_canines(teeth))
    entries = [
        ReportEntry("landmarks", "film", film.patient, film, create_pixels()),
        ReportEntry("canine", "scan", film.patient, canines),
    ]
    write_patient_pdf(entries, path)
    return read_page_texts(path)


def test_only_an_unerupted_canine_gets_a_surgeons_sheet(tmp_path, unerupted_teeth):
    summary, family, sheet, *other_pages = write_report(tmp_path / "a.pdf", unerupted_teeth)
    assert "Surgeon's sheet for 23: page 3" in summary
    assert not JARGON.search(family.partition("GrowthAssessment")[0])
    offset_mm = -assess_canines(unerupted_teeth).canines[23].position.buccal_offset_mm
    for text in (f"{offset_mm:.1f} mm palatal", "Palatal bone cover", "Panorama", "Not checked"):
        assert text in sheet
    assert ["Model:" in text for text in other_pages] == [False, False, False, True]
    assert "Surgeon" not in " ".join(write_report(tmp_path / "b.pdf", create_jaw_phantom()))
