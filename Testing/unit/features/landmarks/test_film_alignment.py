"""Image registration of serial films, and the repeat error of their changes."""

from dataclasses import replace

import numpy as np
import pytest

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.geometry import transform_points
from growth_assessment.core.report import ReportEntry
from growth_assessment.core.tracing import Tracing
from growth_assessment.features.growth.assessment import assess_growth
from growth_assessment.features.growth.report.growth_text import build_growth_rows
from growth_assessment.features.growth.series import DatedFilm, Series
from growth_assessment.features.landmarks.superimposition import (
    CranialBaseMismatchError,
    superimpose_tracings,
)
from growth_assessment.workflows.patient_report.pdf import write_patient_pdf
from support.files import read_pdf_text
from support.serial_films import (
    MANDIBULAR_NAMES,
    MODEL,
    create_pixels,
    create_pose,
    create_traced_film,
)

GROWTH_PIXELS = (13, 13)  # 3.7 mm along Co-Pog
GROWTH = dict.fromkeys(MANDIBULAR_NAMES, GROWTH_PIXELS)


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_known_motion_is_recovered_despite_landmark_errors(is_mirrored):
    pose = create_pose(4, 0.9, is_mirrored)
    shifts = GROWTH | {"S": (5, -8), "N": (12, 10), "ANS": (10, 6), "Go": (0, 30)}
    later = create_traced_film(12, pose, shifts, Calibration(0.24, "typed", 1.08))
    negative = 255 - create_pixels(0, pose, GROWTH_PIXELS)
    result = superimpose_tracings(create_traced_film(10), later, (create_pixels(), negative))
    for region, shift in (("cranial_base", 0), ("maxilla", 0), ("mandible", GROWTH_PIXELS)):
        corners = np.array([[400, 250], [750, 750]])
        actual = transform_points(result.fits[region].earlier_to_later, corners)
        assert actual == pytest.approx(transform_points(pose, corners + shift), abs=1)
    assert np.hypot(*(c.difference for c in result.displacements["Pog"])) == pytest.approx(
        3.68, abs=0.2
    )
    for change in result.compute_displacements("mandible")["L1"]:
        assert change.difference == pytest.approx(0, abs=0.1)
    assert not result.warnings


@pytest.mark.parametrize("later_pixels", [create_pixels(1), np.zeros((900, 1000), np.uint8)])
def test_unmatched_cranial_base_is_refused_until_confirmed(later_pixels):
    arguments = create_traced_film(10), create_traced_film(12), (create_pixels(), later_pixels)
    with pytest.raises(CranialBaseMismatchError, match="another person"):
        superimpose_tracings(*arguments)
    result = superimpose_tracings(*arguments, is_confirmed=True)
    assert "match poorly" in result.warnings[0]
    assert not result.compute_displacements("mandible")


def test_wrong_scale_is_neither_growth_nor_another_person():
    later = create_traced_film(12, calibration=Calibration(0.22, "typed", 1.0))
    result = superimpose_tracings(create_traced_film(10), later, (create_pixels(),) * 2)
    assert "+10.0%" in result.warnings[0]
    assert "Co-Pog" not in result.changes
    assert "ANB" in result.changes


def correct_landmark(film, name):
    landmark = film.tracing.landmarks[name]
    corrected = replace(landmark, pixel=(landmark.pixel[0] + 0.1, landmark.pixel[1]))
    return replace(film, tracing=film.tracing.replace_landmark(name, corrected))


def test_repeat_error_applies_only_to_points_of_one_network():
    earlier, later = create_traced_film(10), create_traced_film(12, shifts=GROWTH)
    change = superimpose_tracings(earlier, later).changes["Co-Pog"]
    assert change.difference == pytest.approx(3.7, abs=0.05)
    assert change.uncertainty < 2.2
    templates = [create_traced_film(10, model="templates 0123 aariz")] * 2
    corrected = correct_landmark(correct_landmark(later, "Co"), "Pog")
    for films in (
        (earlier, create_traced_film(12, model=MODEL + "2")),
        (earlier, corrected),
        templates,
    ):
        errors = [film.measurements["Co-Pog"].uncertainty for film in films]
        change = superimpose_tracings(*films).changes["Co-Pog"]
        assert change.uncertainty == pytest.approx(np.hypot(*errors))


def test_flagged_point_has_the_repeat_error_and_needs_review():
    earlier, later = create_traced_film(10), create_traced_film(12, shifts=GROWTH)
    landmark = later.tracing.landmarks["Co"]
    flagged = replace(landmark, proposal=replace(landmark.proposal, needs_review=True))
    later = replace(later, tracing=later.tracing.replace_landmark("Co", flagged))
    change = superimpose_tracings(earlier, later).changes["Co-Pog"]
    assert change.is_beyond_error
    assert change.needs_review


def test_growth_rates_have_the_error_of_the_change():
    films = [create_traced_film(10), create_traced_film(11, shifts=GROWTH)]
    films.append(
        correct_landmark(correct_landmark(create_traced_film(12, None, GROWTH), "Co"), "Pog")
    )
    dated_films = [
        DatedFilm(film.patient.age_years, None).measure_from_tracing(film, Tracing())
        for film in films
    ]
    series = Series.from_json(Series("child", dated_films).to_json())
    rows = build_growth_rows(assess_growth(series))
    assert rows[0][1].endswith(f"±{films[0].measurements['Co-Pog'].uncertainty:.1f}")
    for index in (1, 2):
        change = superimpose_tracings(films[index - 1], films[index]).changes["Co-Pog"]
        assert rows[index][2] == f"{change.difference:z.1f} ±{change.uncertainty:.1f}"


def read_report_text(path, later_pixels, page_count):
    calibration = Calibration(0.22, "detector", 1.1)
    films = [create_traced_film(10, None, None, calibration)]
    films.append(create_traced_film(12, None, GROWTH, calibration))
    entries = [
        ReportEntry("landmarks", "film", film.patient, film, pixels)
        for film, pixels in zip(films, (create_pixels(), later_pixels), strict=True)
    ]
    write_patient_pdf(entries, path)
    return " ".join(read_pdf_text(path, page_count).split())


def test_report_leads_with_the_change_and_has_one_scale(tmp_path):
    text = read_report_text(tmp_path / "report.pdf", create_pixels(0, None, GROWTH_PIXELS), 7)
    assert text.index("Co-Pog +3.7 mm") < text.index("Cephalometric")
    life_size_mm = create_traced_film(10).measurements["Co-Pog"].value
    assert text.count(f"{life_size_mm:.1f}") >= 2
    assert f"{1.1 * life_size_mm:.1f}" not in text
    assert "above life size" not in text


def test_report_gives_no_change_for_another_person(tmp_path):
    text = read_report_text(tmp_path / "report.pdf", create_pixels(1), 6)
    assert "two people, so no change is given" in text
    assert "+3.7" not in text
