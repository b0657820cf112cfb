"""The statistics of `compare`, against published worked examples."""

import numpy as np
import pytest
from scipy import stats

from growth_assessment.statistics import classification
from growth_assessment.statistics.agreement import (
    compute_dahlberg_error,
    compute_intraclass_correlations,
    compute_limits_of_agreement,
    run_paired_test,
)
from growth_assessment.statistics.value_agreement import estimate_fleiss_kappa

# Shrout and Fleiss 1979, Table 2: six targets by four judges.
JUDGES = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
)
# Bland and Altman 1986: peak flow by two meters, first readings.
WRIGHT = np.array(
    [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
)
MINI = np.array(
    [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
)
# The same people's second readings by the Wright meter.
WRIGHT_REPEATED = np.array(
    [490, 397, 512, 401, 470, 611, 415, 431, 638, 429, 420, 633, 275, 492, 165, 372, 421]
)
# Altman, Practical Statistics for Medical Research, Table 14.2: two radiologists.
RADIOLOGISTS = np.array([[21, 12, 0, 0], [4, 17, 1, 0], [3, 9, 15, 2], [0, 0, 0, 1]])
# The usual example of Fleiss's kappa: how many of 14 raters chose each of five classes.
VOTES = np.array([
    [0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1],
    [7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7],
])  # fmt: skip


def create_person_ids(count):
    return [str(number) for number in range(count)]


def test_iccs_match_shrout_and_fleiss_with_the_intervals_from_r():
    absolute, consistent = compute_intraclass_correlations(JUDGES, create_person_ids(6))
    assert absolute == pytest.approx((0.29, 0.019, 0.76), abs=0.005)
    assert consistent == pytest.approx((0.71, 0.34, 0.95), abs=0.005)


def test_bias_and_limits_match_bland_and_altman():
    differences = (WRIGHT - MINI).astype(float)
    lower, upper = compute_limits_of_agreement(differences, create_person_ids(17))
    assert run_paired_test(differences, create_person_ids(17)).mean[0] == pytest.approx(
        -2.1, abs=0.05
    )
    assert (upper[0] - lower[0]) / (2 * 1.96) == pytest.approx(38.8, abs=0.05)
    assert (lower[0], upper[0]) == pytest.approx((-78.1, 73.9), abs=0.05)


def test_dahlberg_error_matches_the_within_subject_sd_of_the_peak_flows():
    differences = (WRIGHT_REPEATED - WRIGHT).astype(float)
    error, _, _ = compute_dahlberg_error(differences, create_person_ids(17))
    assert error == pytest.approx(15.3, abs=0.05)
    anova_mean_square = np.var([WRIGHT, WRIGHT_REPEATED], axis=0, ddof=1).mean()
    assert error**2 == pytest.approx(anova_mean_square)


def test_dahlberg_interval_has_95_percent_coverage():
    samples = np.random.default_rng(0).normal(size=(600, 2, 8))
    errors = [compute_dahlberg_error(a - b, create_person_ids(8)) for a, b in samples]
    assert np.mean([low < 1 < high for _, low, high in errors]) == pytest.approx(0.95, abs=0.025)


def test_dahlberg_error_has_no_interval_for_one_person_or_identical_values():
    assert compute_dahlberg_error(np.array([2.0, 0.0]), ["a", "a"]) == (1, None, None)
    assert compute_dahlberg_error(np.zeros(3), create_person_ids(3)) == (0, None, None)


def test_limit_interval_has_95_percent_coverage():
    samples = np.random.default_rng(0).normal(size=(600, 8))
    limits = [compute_limits_of_agreement(sample, create_person_ids(8)) for sample in samples]
    for side, truth in enumerate((-1.96, 1.96)):
        is_covered = [result[side][1] < truth < result[side][2] for result in limits]
        assert np.mean(is_covered) == pytest.approx(0.95, abs=0.025)


def test_one_value_per_person_matches_the_scipy_paired_t_test():
    actual, reference = (
        run_paired_test((WRIGHT - MINI).astype(float), create_person_ids(17)),
        stats.ttest_rel(WRIGHT, MINI),
    )
    assert (actual.t, actual.df, actual.p) == pytest.approx(
        (reference.statistic, reference.df, reference.pvalue)
    )
    assert actual.mean[1:] == pytest.approx(tuple(reference.confidence_interval()))


def test_repeated_values_of_a_person_do_not_increase_significance():
    differences = (WRIGHT - MINI + 15).astype(float)
    original, replicated = (
        run_paired_test(np.tile(differences, n), create_person_ids(17) * n) for n in (1, 10)
    )
    assert replicated.p == pytest.approx(original.p)
    _, low, high = compute_intraclass_correlations(
        np.tile(JUDGES, (10, 1)), create_person_ids(6) * 10
    )[1]
    assert high - low > 0.5


def test_kappa_and_its_interval_match_altman():
    first, second = np.repeat(np.indices((4, 4)).reshape(2, -1), RADIOLOGISTS.ravel(), axis=1)
    value, low, high = classification.estimate_confusion_statistic(
        classification.compute_kappa, first, second, 4, create_person_ids(85)
    )
    assert value == pytest.approx(0.47, abs=0.005)
    assert (low, high) == pytest.approx((0.33, 0.61), abs=0.02)
    assert classification.compute_kappa(RADIOLOGISTS, "linear") == pytest.approx(0.57, abs=0.005)


def test_fleisss_kappa_matches_its_worked_example():
    ratings = np.array([np.repeat(np.arange(5), votes) for votes in VOTES])
    assert estimate_fleiss_kappa(ratings, 5, create_person_ids(10))[0] == pytest.approx(
        0.210, abs=0.0005
    )


def test_wilson_interval_matches_the_newcombe_example():
    assert classification.compute_wilson_interval(81 / 263, 263) == pytest.approx(
        (0.2553, 0.3662), abs=0.0001
    )


def test_perfect_agreement_on_few_cases_has_a_nonzero_interval_width():
    same = np.array([[1.0, 1], [2, 2], [4, 4]])
    assert compute_intraclass_correlations(same, create_person_ids(3))[0] == (1, None, None)
    assert run_paired_test(np.zeros(3), create_person_ids(3)).p is None
    assert classification.estimate_mean(np.ones(3, bool), create_person_ids(3))[1] < 0.5
    stages = np.arange(3)
    assert classification.estimate_confusion_statistic(
        classification.compute_kappa, stages, stages, 6, create_person_ids(3)
    ) == (
        1,
        None,
        None,
    )


def test_a_constant_offset_lowers_absolute_agreement_and_not_consistency():
    absolute, consistent = compute_intraclass_correlations(
        np.array([[1.0, 3], [2, 4], [3, 5]]), create_person_ids(3)
    )
    assert (absolute[0], consistent[0]) == pytest.approx((1 / 3, 1))


def test_one_case_or_one_value_gives_no_statistic():
    assert compute_intraclass_correlations(np.array([[1.0, 2]]), ["a"])[0] == (None, None, None)
    assert compute_intraclass_correlations(np.ones((4, 2)), create_person_ids(4))[0] == (
        None,
        None,
        None,
    )
    assert estimate_fleiss_kappa(np.zeros((4, 3), int), 6, create_person_ids(4))[0] is None
