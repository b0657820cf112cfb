"""Agreement between result sets on measurements and on classes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from statsmodels.stats.inter_rater import fleiss_kappa
from statsmodels.stats.multitest import multipletests

from growth_assessment.core.annotations import Quantity, ResultSet
from growth_assessment.core.geometry import Array
from growth_assessment.statistics import classification
from growth_assessment.statistics.agreement import (
    build_estimate_columns,
    compute_dahlberg_error,
    compute_intraclass_correlations,
    compute_limits_of_agreement,
    format_p_value,
    run_paired_test,
)
from growth_assessment.statistics.classification import Estimate
from growth_assessment.statistics.pairs import (
    Pair,
    Row,
    group_rows,
    map_cases_to_people,
    summarize_groups,
)

ICC_FORMS = ("ICC(2,1)", "ICC(3,1)")


def build_value_rows(pair: Pair) -> Iterator[Row]:
    """Yield the two values of each common quantity of each common case."""
    for case_columns, first, second in pair.match_cases():
        for item in (item for item in first.values if item in second.values):
            quantity, part = item
            names = {"part": part, "quantity": quantity.name, "unit": quantity.unit}
            values = {"reference_value": first.values[item], "other_value": second.values[item]}
            yield case_columns | names | values


def build_measure_rows(values: Sequence[Row], quantities: Mapping[str, Quantity]) -> list[Row]:
    """Return agreement metrics per pair and numeric quantity, with Holm-adjusted p-values."""
    numeric_rows = (row for row in values if not quantities[row["quantity"]].classes)
    rows = summarize_groups(numeric_rows, ("quantity", "unit"), compute_measure_metrics)
    rows = [row | {"p_holm": None} for row in rows]
    for pair_rows in group_rows(rows, "reference", "other").values():
        if tested := [row for row in pair_rows if row["p"] is not None]:
            adjusted = multipletests([float(row["p"]) for row in tested], method="holm")[1]
            for row, p_holm in zip(tested, adjusted, strict=True):
                row["p_holm"] = format_p_value(p_holm)
    return rows


def compute_measure_metrics(rows: Sequence[Row]) -> Row:
    """Return the bias, limits of agreement, Dahlberg's error, ICCs and paired t-test of `rows`.

    Each row has the columns `person`, `reference_value` and `other_value`.
    """
    ratings = np.array([[row["reference_value"], row["other_value"]] for row in rows], float)
    differences = ratings[:, 1] - ratings[:, 0]
    people = [row["person"] for row in rows]
    test = run_paired_test(differences, people)
    lower, upper = compute_limits_of_agreement(differences, people)
    absolute, consistent = compute_intraclass_correlations(ratings, people)
    return {
        "people": len(set(people)),
        **dict(zip(("reference_mean", "other_mean"), ratings.mean(axis=0).tolist(), strict=True)),
        "mean_absolute_difference": float(abs(differences).mean()),
        **build_estimate_columns("bias", test.mean),
        "sd": float(differences.std(ddof=1)) if len(rows) > 1 else None,
        **build_estimate_columns("lower_limit", lower),
        **build_estimate_columns("upper_limit", upper),
        **build_estimate_columns("dahlberg", compute_dahlberg_error(differences, people)),
        **build_estimate_columns("icc_2_1", absolute),
        **build_estimate_columns("icc_3_1", consistent),
        **{"t": test.t, "df": test.df, "p": format_p_value(test.p)},
    }


def build_class_tables(
    values: Sequence[Row], quantities: Mapping[str, Quantity]
) -> dict[str, list[Row]]:
    """Return the `classes` and `confusion` tables of the categorical quantities."""
    metric_rows: list[Row] = []
    counts: list[Row] = []
    class_rows = (row for row in values if quantities[row["quantity"]].classes)
    for rows in group_rows(class_rows, "reference", "other", "quantity").values():
        names = {column: rows[0][column] for column in ("reference", "other", "quantity")}
        classes = quantities[names["quantity"]].classes
        people = [row["person"] for row in rows]
        first, second = (
            np.array([classes.index(row[column]) for row in rows])
            for column in ("reference_value", "other_value")
        )
        estimates = {
            "exact": classification.estimate_mean(first == second, people),
            "within_one": classification.estimate_mean(abs(first - second) <= 1, people),
        }
        for name, kappa in classification.KAPPAS.items():
            estimates[name] = classification.estimate_confusion_statistic(
                kappa, first, second, len(classes), people
            )
        for name, estimate in estimates.items():
            band = (
                classification.get_landis_koch_band(estimate[0])
                if name in classification.KAPPAS
                else None
            )
            metric_rows.append(
                names | _build_metric_row(name, len(rows), estimate) | {"band": band}
            )
        confusion = classification.compute_confusion_matrix(first, second, range(len(classes)))
        counts += [
            names | {"reference_value": classes[i], "other_value": classes[j], "n": int(count)}
            for (i, j), count in np.ndenumerate(confusion)
        ]
    return {"classes": metric_rows, "confusion": counts}


def build_all_sets_rows(
    sets: Sequence[ResultSet], quantities: Mapping[str, Quantity]
) -> Iterator[Row]:
    """Yield multi-rater agreement for quantities in three or more sets, on complete cases."""
    people = map_cases_to_people(sets)
    for quantity in quantities.values():
        values_by_set = {
            result_set.name: _get_quantity_values(result_set, quantity) for result_set in sets
        }
        values_by_set = {name: values for name, values in values_by_set.items() if values}
        mean_set_names = {
            result_set.name
            for result_set in sets
            if any(rater.name in values_by_set for rater in result_set.mean_of)
        }
        columns = {
            name: values for name, values in values_by_set.items() if name not in mean_set_names
        }
        if len(columns) < 3:
            continue
        keys = [
            key
            for key in next(iter(columns.values()))
            if all(key in column for column in columns.values())
        ]
        if not keys:
            continue
        table = [[column[key] for column in columns.values()] for key in keys]
        row_people = [people[case] for case, _ in keys]
        if classes := quantity.classes:
            ratings = np.array([[classes.index(value) for value in row] for row in table])
            estimates = {"Fleiss's kappa": estimate_fleiss_kappa(ratings, len(classes), row_people)}
            # The ICC of ranks is the multi-rater counterpart of the quadratic weighted kappa.
            estimates["ICC(2,1) of ranks"] = compute_intraclass_correlations(ratings, row_people)[0]
        else:
            correlations = compute_intraclass_correlations(np.array(table, float), row_people)
            estimates = dict(zip(ICC_FORMS, correlations, strict=True))
        for name, estimate in estimates.items():
            names = {"sets": "; ".join(columns), "quantity": quantity.name}
            yield names | _build_metric_row(name, len(keys), estimate)


def estimate_fleiss_kappa(ratings: Array, class_count: int, people: Sequence[str]) -> Estimate:
    """Return Fleiss's kappa with its bootstrap interval.

    `ratings` holds class indices, with one row per case and one column per rater.
    """
    return classification.estimate_statistic(
        partial(_compute_fleiss_kappa, np.eye(class_count)[ratings].sum(axis=1)), people
    )


def _compute_fleiss_kappa(counts: Array, indices: Array) -> float | None:
    has_multiple_classes = np.count_nonzero(counts[indices].sum(axis=0)) > 1
    return float(fleiss_kappa(counts[indices])) if has_multiple_classes else None


def _get_quantity_values(results: ResultSet, quantity: Quantity) -> dict[tuple[str, str], object]:
    return {
        (case, part): value
        for case, annotations in results.annotations.items()
        for (item_quantity, part), value in annotations.values.items()
        if item_quantity == quantity
    }


def _build_metric_row(name: str, count: int, estimate: Estimate) -> Row:
    return {"figure": name, "n": count} | dict(zip(("value", "low", "high"), estimate, strict=True))
