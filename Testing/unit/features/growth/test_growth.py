"""Growth rates, peak detection, norms and the growth chart."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from reportlab.graphics.shapes import Circle, PolyLine, String

from growth_assessment.core.errors import InputError
from growth_assessment.datasets.cohort import read_cases
from growth_assessment.features.growth.assessment import assess_growth
from growth_assessment.features.growth.norms import load_norm
from growth_assessment.features.growth.report.chart import draw_growth_chart, draw_rate_chart
from growth_assessment.features.growth.series import DatedFilm, Series
from growth_assessment.io.tables import write_table

AGES = [9, 10, 11, 12, 13, 14]
SPURT_MM = [100, 102, 104, 109, 111, 112]
PRE, PEAK, POST = "pre-pubertal", "pubertal", "post-pubertal"


def create_films(lengths=SPURT_MM, ages=AGES, sd_mm=0.3, enlargement=1.0):
    return [DatedFilm(age, mm, sd_mm, enlargement) for age, mm in zip(ages, lengths, strict=False)]


def assess_films(films, sex="female", **details):
    return assess_growth(Series("a", films, sex, **details))


def get_column(growth, key):
    return [film[key] for film in growth.to_json()["films"]]


def has_warning(growth, text):
    return any(text in warning for warning in growth.warnings)


def get_rule_statuses(growth):
    return [rule.status for rule in growth.inclusion_rules]


def test_film_that_ends_fastest_interval_is_pubertal():
    growth = assess_films(create_films()[::-1])
    assert get_column(growth, "rate_mm_per_year") == [None, 2, 2, 5, 2, 1]
    assert get_column(growth, "phase") == [PRE, PRE, PRE, PEAK, POST, POST]
    assert growth.to_json()["peak_age_years"] == 11.5
    assert growth.peak.is_certain
    assert growth.warnings == []


def test_rate_and_error_are_annualized():
    growth = assess_films([DatedFilm(10, 100, 0.6), DatedFilm(12, 105, 0.8)])
    assert get_column(growth, "rate_mm_per_year") == [None, 2.5]
    assert get_column(growth, "rate_sd_mm_per_year") == [None, 0.5]


@pytest.mark.parametrize(
    ("films", "message"),
    [
        (
            create_films([100, 105, 107, 109, 110]),
            "not bracketed: no interval is faster than the first",
        ),
        (
            create_films([100, 102, 104, 106, 111]),
            "not bracketed: no interval is faster than the last",
        ),
        (create_films([100.1, 102.2, 104.3, 106.4, 108.5]), "not bracketed"),
        (create_films([100, 101, 105, 106, 110]), "not bracketed"),
        (create_films([100, 102, 107]), "at least four films"),
        (create_films([100]), "no growth rate"),
        (create_films([110, 109.5, 109.4, 109]), "does not increase"),
        (create_films([80, 82, 87, 89], [3, 4, 5, 6]), "outside ages 8 to 18"),
        (create_films([120, 120, 122, 122], [23, 24, 25, 26]), "outside ages 8 to 18"),
        (create_films([100, 102, 124, 126, 128]), "a length that may be wrong"),
        (create_films([100, 102, 96, 103, 105]), "a length that may be wrong"),
    ],
)
def test_series_without_peak_reports_reason(films, message):
    growth = assess_films(films)
    assert growth.to_json()["peak_age_years"] is None
    assert set(get_column(growth, "phase")) == {None}
    assert message in growth.warnings[0]


def test_common_film_increases_error_of_rate_difference():
    # A gap of 3 is over 1.96 * 0.7 * sqrt(4) = 2.7, and under 1.96 * 0.7 * sqrt(6) = 3.4.
    growth = assess_films(create_films(sd_mm=0.7))
    assert growth.to_json()["peak_rivals_years"] == [[10, 11], [12, 13]]
    assert growth.to_json()["phases_certain"] is False
    assert has_warning(growth, "within tracing error of ages 10.0 to 11.0, 12.0 to 13.0.")
    assert get_column(growth, "phase")[3] == PEAK


def test_fastest_probability_follows_from_tracing_error():
    # The second rate exceeds the first by one SD of the difference.
    growth = assess_films(create_films([100, 101, 102 + math.sqrt(6)], sd_mm=1))
    assert get_column(growth, "chance_fastest")[1:] == pytest.approx([0.159, 0.841], abs=0.01)


def test_interval_below_minimum_duration_has_no_rate():
    growth = assess_films([*create_films(), DatedFilm(10.1, 103, 0.3, 1.0)])
    assert get_column(growth, "rate_mm_per_year") == [None, 2, None, 2, 5, 2, 1]
    assert get_column(growth, "phase") == [PRE, PRE, PRE, PRE, PEAK, POST, POST]
    assert has_warning(growth, "age 10.1 has no rate")


@pytest.mark.parametrize(
    ("growth", "message"),
    [
        (assess_films(create_films([100, 102, 104, 113, 115])), "change of X-ray machine"),
        (
            assess_films(create_films([100, 102, 107, 113], [9, 10, 11, 14])),
            "long interval (ages 11.0 to",
        ),
        (assess_films(create_films([100, 102, 107, 109], [8, 9, 10, 11]), "male"), "usual 13.8"),
        (assess_films(create_films(), ages_assumed=True), "assumed ages"),
    ],
)
def test_peak_outside_tracing_error_can_need_review(growth, message):
    assert growth.peak.alternatives == []
    assert not growth.peak.is_certain
    assert has_warning(growth, message)


@pytest.mark.parametrize("impossible_mm", [1047.9, 10.2, 0, math.nan])
def test_impossible_length_is_excluded_and_has_no_rate(impossible_mm):
    growth = assess_films(create_films([100, impossible_mm, 104, 109, 111, 112]))
    assert get_column(growth, "rate_mm_per_year") == [None, None, 2, 5, 2, 1]
    assert get_column(growth, "phase") == [PRE, None, PRE, PEAK, POST, POST]
    assert has_warning(growth, "age 10.0 is left out")
    json.dumps(growth.to_json(), allow_nan=False)


@pytest.mark.parametrize(
    ("films", "message"),
    [
        (create_films([100, None, 104]), "age 10.0 has no Co-Pog in millimetres"),
        ([DatedFilm(9, 100, enlargement=1.1), DatedFilm(10, 102)], "age 10.0 has no enlargement"),
        (create_films([10.0, 10.2]), "No film has a possible Co-Pog"),
        (create_films(sd_mm=0), "tracing error"),
        (create_films(enlargement=8), "enlargement of 8"),
    ],
)
def test_incomparable_films_are_rejected(films, message):
    with pytest.raises(InputError, match=message):
        assess_films(films)


def test_known_enlargement_is_corrected():
    growth = assess_films([DatedFilm(10, 110, 1.1, 1.1), DatedFilm(11, 122.4, 1.2, 1.2)])
    assert get_column(growth, "co_pog_mm") == [100, 102]
    assert get_column(growth, "sd_mm") == [1, 1]
    assert get_column(growth, "rate_mm_per_year") == [None, 2]


def test_z_score_requires_enlargement_and_age_within_norm():
    # The atlas has 109.5 +- 4.9 mm for girls of 10, enlarged by 12.9%.
    films = [DatedFilm(10, 114.4 / 1.129, enlargement=1.0), DatedFilm(17, 110, enlargement=1.0)]
    assert get_column(assess_films(films), "deviation_sd") == [1, None]
    assert get_column(assess_films([DatedFilm(10, 114.4)]), "deviation_sd") == [None]
    assert get_column(assess_films(films, ages_assumed=True), "deviation_sd") == [None, None]


def test_norm_rate_is_derivative_of_life_size_mean():
    rates = load_norm("male").build_rate_columns()
    assert rates["age_years"][0] == 6.5
    assert rates["rate_mm_per_year"][0] == pytest.approx((104.1 - 101.8) / 1.129)


def test_inclusion_rules_are_met_not_met_or_unknown():
    with_necks = [replace(film, shows_c2_to_c4=True) for film in create_films()]
    assert get_rule_statuses(assess_films(with_necks, angle_class=2)) == ["met"] * 4 + ["unknown"]
    sparse = assess_films(create_films(ages=[9, 11, 12]), angle_class=3)
    assert get_rule_statuses(sparse) == ["not met", "not met", "unknown", "not met", "unknown"]
    assert set(get_rule_statuses(assess_films(create_films(), ages_assumed=True))) == {"unknown"}


def test_phase_labels_form_training_cohort(tmp_path):
    films = [replace(film, image=tmp_path / f"{film.age_years}.png") for film in create_films()]
    films[0] = replace(films[0], image=None)
    write_table(tmp_path / "out" / "cases.csv", assess_films(films).build_case_rows())
    cases = read_cases(tmp_path / "out" / "cases.csv")
    assert [case.row.get_text("phase") for case in cases] == [PRE, PRE, PEAK, POST, POST]
    assert (cases[0].name, cases[0].image, cases[0].person) == ("a-2", tmp_path / "10.png", "a")
    assert assess_films(films[:3]).build_case_rows() == []


@pytest.mark.parametrize(
    "growth",
    [
        assess_films(create_films()),
        assess_films(create_films(sd_mm=1.5, enlargement=None), None),
        assess_films(create_films([100, 1000, 104])),
        assess_films([DatedFilm(30, 120, enlargement=1.0)]),
    ],
)
@pytest.mark.parametrize(
    ("draw_chart", "width", "height"), [(draw_growth_chart, 360, 240), (draw_rate_chart, 132, 77)]
)
def test_chart_fits_its_size(growth, draw_chart, width, height):
    left, bottom, right, top = draw_chart(growth, width, height).getBounds()
    assert min(left, bottom, width - right, height - top) >= 0


def list_shapes(drawing, shape_type):
    return [shape for shape in drawing.contents if isinstance(shape, shape_type)]


@pytest.mark.parametrize(("sd_mm", "is_certain"), [(0.3, True), (1.5, False)])
def test_chart_markers_are_hollow_unless_the_peak_is_certain(sd_mm, is_certain):
    drawing = draw_growth_chart(assess_films(create_films(sd_mm=sd_mm)), 360, 240)
    markers = list_shapes(drawing, Circle)
    assert {marker.fillColor == marker.strokeColor for marker in markers} == {is_certain}


def test_chart_plots_lengths_and_rates_with_95_percent_error_bars():
    drawing = draw_growth_chart(assess_films(create_films()), 360, 240)
    markers = np.array([(marker.cx, marker.cy) for marker in list_shapes(drawing, Circle)])
    length_markers, rate_markers = markers[:6], markers[6:11]
    ticks = [label for label in list_shapes(drawing, String) if label.text.isdigit()]

    def read_axis(positions, labels, coordinate):
        values = [int(label.text) for label in labels]
        return np.polyval(np.polyfit(list(map(coordinate, labels)), values, 1), positions)

    def read_ages(positions):
        labels = [label for label in ticks if label.textAnchor == "middle"]
        return read_axis(positions, labels, lambda label: label.x)

    def read_values(positions, is_length):
        labels = [label for label in ticks if label.textAnchor == "end"]
        labels = [label for label in labels if (int(label.text) > 50) == is_length]
        return read_axis(positions, labels, lambda label: label.y + label.fontSize / 3)

    assert read_ages(length_markers[:, 0]) == pytest.approx(AGES)
    assert read_values(length_markers[:, 1], is_length=True) == pytest.approx(SPURT_MM)
    assert read_ages(rate_markers[:, 0]) == pytest.approx([9.5, 10.5, 11.5, 12.5, 13.5])
    assert read_values(rate_markers[:, 1], is_length=False) == pytest.approx([2, 2, 5, 2, 1])
    first_bar = drawing.contents[drawing.contents.index(list_shapes(drawing, Circle)[0]) - 1]
    assert isinstance(first_bar, PolyLine)
    limits_mm = read_values(first_bar.points[1::2], is_length=True)
    assert limits_mm == pytest.approx([100 - 1.96 * 0.3, 100 + 1.96 * 0.3])
