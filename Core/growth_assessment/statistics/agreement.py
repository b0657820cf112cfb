"""Agreement statistics for continuous measurements. An undefined statistic is None.

`people` gives the person ID of each value. Values of one person are not independent, so the sample
size of an interval is the number of people.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from statsmodels.regression.linear_model import OLS

from growth_assessment.core.geometry import Array
from growth_assessment.statistics.classification import Estimate

_LIMIT_SD = 1.96
_EPSILON = 1e-9  # a standard deviation or range below this counts as zero
_UNDEFINED: Estimate = None, None, None


@dataclass(frozen=True)
class PairedTest:
    """A paired t-test: the mean difference with its interval, t, degrees of freedom and p."""

    mean: Estimate
    t: float | None = None
    df: int | None = None
    p: float | None = None


def run_paired_test(differences: Array, people: Sequence[str]) -> PairedTest:
    """Test whether the mean of `differences` is zero, with errors clustered by person.

    With one value per person, this equals the paired t-test.
    """
    unique_people, groups = np.unique(people, return_inverse=True)
    untested = PairedTest((float(differences.mean()), None, None))
    if len(unique_people) < 2:
        return untested
    model = OLS(differences, np.ones(len(differences)))
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    if not fit.cov_params()[0, 0] > _EPSILON**2:
        return untested
    low, high = fit.conf_int()[0].tolist()
    mean = float(fit.params[0]), low, high
    return PairedTest(mean, float(fit.tvalues[0]), len(unique_people) - 1, float(fit.pvalues[0]))


def compute_limits_of_agreement(
    differences: Array, people: Sequence[str]
) -> tuple[Estimate, Estimate]:
    """Return the lower and upper Bland-Altman limits, with exact (noncentral t) intervals."""
    if (person_count := len(set(people))) < 2:
        return _UNDEFINED, _UNDEFINED
    mean, sd = float(differences.mean()), float(differences.std(ddof=1))
    if sd < _EPSILON:
        return (mean, None, None), (mean, None, None)
    sqrt_count = math.sqrt(person_count)
    inner, outer = (
        sd / sqrt_count * stats.nct.ppf([0.025, 0.975], person_count - 1, _LIMIT_SD * sqrt_count)
    ).tolist()
    half_width = _LIMIT_SD * sd
    return (mean - half_width, mean - outer, mean - inner), (
        mean + half_width,
        mean + inner,
        mean + outer,
    )


def compute_dahlberg_error(differences: Array, people: Sequence[str]) -> Estimate:
    """Return Dahlberg's error, sqrt(sum(d²) / 2n), with its chi-squared interval.

    It estimates the SD of a single measurement. Both it and the interval assume no bias.
    """
    error = math.sqrt(float(np.mean(differences**2)) / 2)
    if (person_count := len(set(people))) < 2 or error < _EPSILON:
        return error, None, None
    low, high = error * np.sqrt(person_count / stats.chi2.ppf([0.975, 0.025], person_count))
    return error, float(low), float(high)


def compute_intraclass_correlations(
    ratings: Array, people: Sequence[str]
) -> tuple[Estimate, Estimate]:
    """Return Shrout and Fleiss's ICC(2,1) and ICC(3,1).

    `ratings` has one row per case and one column per rater.
    """
    case_count, k = ratings.shape
    person_count = len(set(people))
    if person_count < 2 or np.ptp(ratings, axis=0).max() < _EPSILON:
        return _UNDEFINED, _UNDEFINED
    case_means, rater_means = ratings.mean(axis=1), ratings.mean(axis=0)
    residuals = ratings - case_means[:, None] - rater_means + ratings.mean()
    error_square = (residuals**2).sum() / ((case_count - 1) * (k - 1))
    case_square = k * case_means.var(ddof=1)
    rater_square = case_count * rater_means.var(ddof=1)
    rater_variance = (rater_square - error_square) / case_count

    def estimate_icc(offset_variance: float, error_df: float | None) -> Estimate:
        """Return an ICC with its interval. The two ICC forms differ only in these arguments."""

        def compute_icc(mean_square: float) -> float | None:
            denominator = mean_square + (k - 1) * error_square + k * offset_variance
            return (
                float((mean_square - error_square) / denominator)
                if denominator > _EPSILON**2
                else None
            )

        if not error_df:
            return compute_icc(case_square), None, None
        high_f, low_f = stats.f.ppf([0.975, 0.025], person_count - 1, error_df)
        return (
            compute_icc(case_square),
            compute_icc(case_square / high_f),
            compute_icc(case_square / low_f),
        )

    if error_square < _EPSILON**2:
        return estimate_icc(rater_variance, None), estimate_icc(0, None)
    error_df = (person_count - 1) * (k - 1)
    absolute_df = None
    if (absolute := estimate_icc(rater_variance, None)[0]) is not None:
        # Satterthwaite's degrees of freedom, for the combined rater and error mean squares.
        rater_term = k * absolute * rater_square
        error_term = (case_count * (1 + (k - 1) * absolute) - k * absolute) * error_square
        df_denominator = rater_term**2 / (k - 1) + error_term**2 / error_df
        absolute_df = (
            (rater_term + error_term) ** 2 / df_denominator if case_square > _EPSILON**2 else None
        )
    return estimate_icc(rater_variance, absolute_df), estimate_icc(0, error_df)


def build_estimate_columns(name: str, estimate: Estimate) -> dict[str, float | None]:
    """Return `estimate` as the columns `<name>`, `<name>_low` and `<name>_high`."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))


def format_p_value(p: float | None) -> str | None:
    """Format `p` to three significant digits, since tables would round a small value to 0."""
    return None if p is None else f"{p:.3g}"
