"""The report and console summary of a comparison."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from growth_assessment.core.annotations import ResultSet
from growth_assessment.reporting.study.comparison_plots import (
    OVERLAP_TITLES,
    filter_pair_rows,
    plot_comparison,
)
from growth_assessment.reporting.study.record import (
    INTERVALS_NOTE,
    PROPORTIONS_NOTE,
    SMALL_SAMPLE_PERSON_COUNT,
    build_input_rows,
    build_run_record,
    format_exclusion_note,
    summarize_exclusions,
)
from growth_assessment.reporting.study.report import write_study
from growth_assessment.reporting.study.tables import (
    Tables,
    format_cell,
    format_estimate,
    format_percent,
)
from growth_assessment.statistics.pairs import Pair, Row, list_annotation_kinds
from growth_assessment.statistics.value_agreement import ICC_FORMS

_METHODS = {
    "points": "Distances on a film are in mm, using the reference's pixel size or else the other "
    "set's. Uncalibrated films are reported separately, in pixels. Forward and up are the image "
    "axes closest to the anterior and superior directions.",
    "measures": "Bias is the mean of other minus reference, with a paired t-test; Holm's p adjusts "
    "for testing every measure of a pair. Limits of agreement are the bias ± 1.96 SD, with exact "
    "intervals. Dahlberg's error is the square root of the sum of squared differences over 2n, "
    "with a chi-squared interval. It estimates the SD of one measurement, and any bias inflates "
    "it. ICC(2,1) is Shrout and Fleiss's two-way random, single-rater form, for absolute "
    "agreement; measures.csv also has ICC(3,1), for consistency. Where a person has several "
    "values, the test's errors are clustered by person, and the other intervals "
    "count people, not values.",
    "classes": "Kappa is Cohen's, plain and with linear and quadratic weights over the whole "
    "scale. The bands are Landis and Koch's.",
    "outlines": "Outlines are compared on the reference's voxels. HD95 is the 95th percentile "
    "Hausdorff distance, and RMS is between smoothed surfaces. A canine that a model missed counts "
    "as 0 in Dice and IoU, and has no distance.",
    "all_sets": "Statistics over several sets use the cases that have a value in every set.",
}


def write_comparison(
    output_directory: Path,
    sets: Sequence[ResultSet],
    pairs: Sequence[Pair],
    tables: Tables,
    command: str,
) -> tuple[list[Row], list[str]]:
    """Write the comparison's files, and return its summary rows and notes for the console."""
    summary = [_format_summary_row(row, len(pairs) > 1) for row in tables["summary"]]
    notes = [
        *_build_set_notes(sets),
        *_build_pair_notes(pairs, tables),
        *format_exclusion_note(tables["left_out"]),
    ]
    report_tables = {"Main figures, with 95% intervals": summary}
    report_tables["All sets together"] = [
        _select_columns(row, "sets", "quantity", "figure", "n")
        | {"value": format_estimate(row, "value")}
        for row in tables["all_sets"]
        if row["figure"] != ICC_FORMS[1]
    ]
    report_tables["Time taken, in seconds per case"] = [
        _select_columns(row, "set", "n")
        | {"mean": format_estimate(row, "mean_seconds", 1), "median": row["median_seconds"]}
        for row in tables["times"]
    ]
    report_tables["Paired t-tests, of second minus first"] = [
        _select_columns(row, "quantity", "first", "second", "n")
        | {"difference": format_estimate(row, "difference"), "p": row["p"]}
        for row in tables["paired_tests"]
    ]
    report_tables["Left out"] = summarize_exclusions(tables["left_out"])
    for pair in (pair for pair in pairs if pair.reference is sets[0]):
        pair_tables = {name: filter_pair_rows(rows, pair) for name, rows in tables.items()}
        for title, rows in _build_detail_tables(pair_tables).items():
            report_tables[f"{title}: {pair.other.name} against {pair.reference.name}"] = rows
    inputs = [
        {"set": result_set.name} | row
        for result_set in sets
        for row in build_input_rows(result_set.files)
    ]
    record = build_run_record(
        command, sorted(set().union(*(result_set.models for result_set in sets))), inputs
    )
    write_study(
        output_directory,
        "Agreement",
        {name: rows for name, rows in tables.items() if rows} | {"inputs": inputs},
        plot_comparison(sets, pairs, tables),
        notes,
        record,
        report_tables,
        methods=[
            INTERVALS_NOTE,
            PROPORTIONS_NOTE,
            *(text for name, text in _METHODS.items() if tables[name]),
        ],
    )
    return summary, notes


def _format_summary_row(row: Row, include_pair_names: bool) -> Row:
    quantity = row["quantity"] + (f" ({row['unit']})" if row["unit"] else "")
    metric = OVERLAP_TITLES.get(row["figure"], str(row["figure"])).removesuffix(" (mm)")
    names = _select_columns(row, "reference", "other") if include_pair_names else {}
    columns = {"quantity": quantity, "figure": metric, "n": row["n"]}
    return names | columns | {"value": format_estimate(row, "value", 2 if row["unit"] else 3)}


def _build_set_notes(sets: Sequence[ResultSet]) -> Iterator[str]:
    for number, result_set in enumerate(sets, 1):
        role = ", the reference" if number == 1 else ""
        case_count = len(result_set.annotations)
        heading = f"Set {number}{role}: {result_set.name} ({result_set.kind}; cases: {case_count})."
        yield " ".join([heading, *result_set.notes])
    if any(result_set.models for result_set in sets):
        yield "These figures do not show whether a model was trained on the cases; evaluate does."


def _build_pair_notes(pairs: Sequence[Pair], tables: Tables) -> Iterator[str]:
    for pair in pairs:
        matched = list(pair.match_cases())
        title = f"{pair.other.name} against {pair.reference.name}:"
        person_count = len({row["person"] for row, _, _ in matched})
        if not list_annotation_kinds(pair.reference) & list_annotation_kinds(pair.other):
            yield f"{title} they give nothing of the same kind."
            continue
        sentences = [f"{title} cases matched by name, {len(matched)}; people, {person_count}."]
        if person_count < SMALL_SAMPLE_PERSON_COUNT:
            sentences.append("With so few, the intervals are rough and may be too narrow.")
        if uncalibrated_films := {
            row["case"]
            for row in filter_pair_rows(tables["distances"], pair)
            if row["unit"] == "pixel"
        }:
            sentences.append(
                f"{len(uncalibrated_films)} films are not calibrated, and give no millimetres."
            )
        pixel_sizes = [(a.mm_per_pixel, b.mm_per_pixel) for _, a, b in matched]
        if mismatch_count := sum(
            bool(a and b and not math.isclose(a, b, rel_tol=0.01)) for a, b in pixel_sizes
        ):
            sentences.append(
                f"They calibrate {mismatch_count} films differently. Check that both used the same "
                "files, since points are compared in pixels."
            )
        yield " ".join(sentences)


def _build_detail_tables(tables: Tables) -> dict[str, list[Row]]:
    classes = [
        _select_columns(row, "quantity", "figure", "n")
        | {"figure": row["figure"].replace("_", " "), "value": format_estimate(row, "value", 3)}
        | {"band": row["band"] or ""}
        for row in tables["classes"]
    ]
    points = [
        _select_columns(row, "point", "unit", "n")
        | {"mean distance": format_estimate(row, "mean")}
        | _select_columns(row, "median", "largest")
        | {"within 2 mm": format_percent(row.get("within_2mm"))}
        | {name: row.get(name) for name in ("forward", "up")}
        | {"ellipse's half axes": _format_column_pair(row, "ellipse_major", "by", "ellipse_minor")}
        for row in tables["points"]
    ]
    return {
        "Classes": classes,
        "Points": points,
        "Measures": format_measure_rows(tables["measures"]),
    }


def format_measure_rows(measures: Sequence[Row]) -> list[Row]:
    """Format rows of the `measures` table for the report."""
    return [
        _select_columns(row, "quantity", "unit", "n")
        | {"bias": format_estimate(row, "bias", _get_decimal_count(row))}
        | {
            "limits of agreement": _format_column_pair(
                row, "lower_limit", "to", "upper_limit", _get_decimal_count(row)
            )
        }
        | {"Dahlberg's error": format_cell(row["dahlberg"], _get_decimal_count(row))}
        | {"ICC(2,1)": format_estimate(row, "icc_2_1"), "p": row["p"]}
        | ({"Holm's p": row["p_holm"]} if "p_holm" in row else {})
        for row in measures
    ]


def _get_decimal_count(row: Row) -> int:
    return 2 if row["unit"] else 3


def _format_column_pair(
    row: Row, first: str, separator: str, second: str, decimals: int = 2
) -> str:
    if row.get(first) is None:
        return "-"
    return f"{format_cell(row[first], decimals)} {separator} {format_cell(row[second], decimals)}"


def _select_columns(row: Row, *columns: str) -> Row:
    return {column: row[column] for column in columns}
