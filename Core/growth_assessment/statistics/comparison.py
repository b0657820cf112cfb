"""Building the result tables of a comparison between result sets."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from growth_assessment.core.annotations import ResultSet
from growth_assessment.core.errors import InputError
from growth_assessment.statistics.agreement import (
    build_estimate_columns,
    format_p_value,
    run_paired_test,
)
from growth_assessment.statistics.classification import estimate_mean
from growth_assessment.statistics.pairs import (
    Pair,
    Row,
    build_excluded_rows,
    group_rows,
    map_cases_to_people,
)
from growth_assessment.statistics.point_distances import (
    ALL_POINTS,
    build_distance_rows,
    build_point_rows,
)
from growth_assessment.statistics.value_agreement import (
    build_all_sets_rows,
    build_class_tables,
    build_measure_rows,
    build_value_rows,
)

OVERLAP_UNITS = {"dice": "", "iou": "", "hd95_mm": "mm", "rms_mm": "mm"}
_HEADLINE_MEASURES = ("SNA", "SNB", "ANB", "Co-Pog")
_MAX_SUMMARY_MEASURES = 12


def build_comparison_tables(
    sets: Sequence[ResultSet], pairs: Sequence[Pair], overlaps: list[Row]
) -> dict[str, list[Row]]:
    """Return the tables of a comparison by name.

    `overlaps` has one row per pair and tooth, with the metrics of OVERLAP_UNITS as columns.
    """
    all_annotations = (
        annotations for result_set in sets for annotations in result_set.annotations.values()
    )
    quantities = {
        quantity.name: quantity
        for annotations in all_annotations
        for quantity, _ in annotations.values
    }
    distances = [row for pair in pairs for row in build_distance_rows(pair)]
    values = [row for pair in pairs for row in build_value_rows(pair)]
    if not (distances or values or overlaps):
        raise InputError(_explain_empty_comparison(sets, pairs))
    tables = {
        "points": build_point_rows(distances),
        "measures": build_measure_rows(values, quantities),
        **build_class_tables(values, quantities),
        "outlines": list(_build_overlap_rows(overlaps)),
        "all_sets": list(build_all_sets_rows(sets, quantities)),
        "times": list(_build_time_rows(sets)),
        "paired_tests": [*_run_accuracy_tests(sets, distances, overlaps), *_run_time_tests(pairs)],
        "distances": distances,
        "values": values,
        "overlaps": overlaps,
        "left_out": build_excluded_rows(sets, pairs),
    }
    by_pair = group_rows(_build_summary_rows(tables), "reference", "other")
    return {"summary": [row for rows in by_pair.values() for row in rows], **tables}


def _explain_empty_comparison(sets: Sequence[ResultSet], pairs: Sequence[Pair]) -> str:
    if any(True for pair in pairs for _ in pair.match_cases()):
        return "The sets give nothing of the same kind for any case. Are they of one job?"
    examples = "; ".join(
        f"{result_set.name} has '{next(iter(result_set.annotations))}'" for result_set in sets
    )
    return f"No case has the same name in two sets: {examples}."


def _build_overlap_rows(overlaps: Sequence[Row]) -> Iterator[Row]:
    for (reference, other), rows in group_rows(overlaps, "reference", "other").items():
        for metric, unit in OVERLAP_UNITS.items():
            if valid_rows := [row for row in rows if row[metric] is not None]:
                values = np.array([row[metric] for row in valid_rows])
                estimate = estimate_mean(values, [row["person"] for row in valid_rows])
                names = {"reference": reference, "other": other, "figure": metric, "unit": unit}
                sd = float(values.std(ddof=1)) if len(valid_rows) > 1 else None
                yield names | {
                    "n": len(valid_rows),
                    **build_estimate_columns("mean", estimate),
                    "sd": sd,
                }


def _build_time_rows(sets: Sequence[ResultSet]) -> Iterator[Row]:
    people = map_cases_to_people(sets)
    for result_set in sets:
        if seconds_by_case := {
            case: annotations.seconds
            for case, annotations in result_set.annotations.items()
            if annotations.seconds is not None
        }:
            seconds = np.array(list(seconds_by_case.values()))
            estimate = estimate_mean(seconds, [people[case] for case in seconds_by_case])
            row = {
                "set": result_set.name,
                "n": len(seconds_by_case),
                **build_estimate_columns("mean_seconds", estimate),
            }
            yield row | {"median_seconds": float(np.median(seconds))}


def _run_time_tests(pairs: Sequence[Pair]) -> Iterator[Row]:
    for pair in pairs:
        durations = [
            (row["person"], first.seconds, second.seconds)
            for row, first, second in pair.match_cases()
        ]
        paired_values = [
            (person, first, second)
            for person, first, second in durations
            if first is not None and second is not None
        ]
        yield from _build_paired_test_rows(
            "seconds", pair.reference.name, pair.other.name, paired_values
        )


def _run_accuracy_tests(
    sets: Sequence[ResultSet], distances: Sequence[Row], overlaps: Sequence[Row]
) -> Iterator[Row]:
    """Test which of two sets is closer to the reference, on their common points and teeth."""
    reference = sets[0].name
    sources = {
        f"distance ({unit})": (
            [row for row in distances if row["unit"] == unit],
            "point",
            "distance",
        )
        for unit in ("mm", "pixel")
    } | {metric: (list(overlaps), "tooth", metric) for metric in OVERLAP_UNITS}
    for title, (rows, item_column, column) in sources.items():
        valid_rows = (
            row for row in rows if row["reference"] == reference and row[column] is not None
        )
        by_set = {
            str(name): {
                (row["person"], row["case"], row[item_column]): row[column] for row in group
            }
            for (name,), group in group_rows(valid_rows, "other").items()
        }
        for (first, first_values), (second, second_values) in combinations(by_set.items(), 2):
            paired_values = [
                (key[0], first_values[key], second_values[key])
                for key in first_values
                if key in second_values
            ]
            yield from _build_paired_test_rows(
                f"{title} against {reference}", first, second, paired_values
            )


def _build_paired_test_rows(
    quantity: str, first: str, second: str, paired_values: Sequence[tuple[str, float, float]]
) -> Iterator[Row]:
    if paired_values:
        values = np.array([pair_values for _, *pair_values in paired_values])
        people = [person for person, _, _ in paired_values]
        test = run_paired_test(values[:, 1] - values[:, 0], people)
        row: Row = {"quantity": quantity, "first": first, "second": second, "n": len(paired_values)}
        row |= dict(zip(("first_mean", "second_mean"), values.mean(axis=0).tolist(), strict=True))
        row |= build_estimate_columns("difference", test.mean)
        yield row | {"t": test.t, "df": test.df, "p": format_p_value(test.p)}


def _build_summary_rows(tables: dict[str, list[Row]]) -> Iterator[Row]:
    """Yield the main statistics of the comparison."""

    def build_row(row: Row, quantity: str, unit: str, title: str, column: str) -> Row:
        names = {"reference": row["reference"], "other": row["other"], "quantity": quantity}
        interval = {end: row.get(f"{column}_{end}", row.get(end)) for end in ("low", "high")}
        return (
            names | {"unit": unit, "figure": title, "n": row["n"], "value": row[column]} | interval
        )

    for row in (row for row in tables["points"] if row["point"] == ALL_POINTS):
        yield build_row(row, "all points", row["unit"], "mean distance", "mean")
        if row["unit"] == "mm":
            yield build_row(row, "all points", "", "share within 2 mm", "within_2mm")
    for row in (row for row in tables["classes"] if row["figure"] in ("exact", "quadratic_kappa")):
        yield build_row(row, row["quantity"], "", row["figure"].replace("_", " "), "value")
    for row in tables["outlines"]:
        yield build_row(row, "outline", row["unit"], row["figure"], "mean")
    has_few_measures = len(group_rows(tables["measures"], "quantity")) <= _MAX_SUMMARY_MEASURES
    for row in tables["measures"]:
        if has_few_measures or row["quantity"] in _HEADLINE_MEASURES:
            yield build_row(row, row["quantity"], row["unit"], "bias", "bias")
            yield build_row(row, row["quantity"], row["unit"], "Dahlberg's error", "dahlberg")
            yield build_row(row, row["quantity"], "", "ICC(2,1)", "icc_2_1")
