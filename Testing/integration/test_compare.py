import csv
import shutil

import numpy as np
import pypdfium2
import pytest

from growth_assessment.cli.main import main
from growth_assessment.core.calibration import Calibration
from growth_assessment.core.errors import InputError
from growth_assessment.core.film import Film
from growth_assessment.core.tracing import Landmark, Proposal, Tracing
from growth_assessment.datasets.mean_head import load_mean_points
from growth_assessment.features.canine.result import assess_canines
from growth_assessment.features.canine.teeth import write_teeth
from growth_assessment.features.cvm.scene.nodes import CvmNodes
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.io.files import compute_file_digest, read_json, write_json
from growth_assessment.io.scan_files import write_scan
from growth_assessment.io.tables import write_table
from growth_assessment.mrml.bundles import create_private_scene, save_scene
from growth_assessment.mrml.film_node import add_film
from growth_assessment.statistics.comparison import build_comparison_tables
from growth_assessment.statistics.pairs import build_pairs
from growth_assessment.workflows.batch.case_request import write_result
from growth_assessment.workflows.comparison.overlaps import build_overlap_rows
from growth_assessment.workflows.comparison.result_sets import read_result_sets
from support.files import read_result, read_rows
from support.paths import FIXTURES
from support.tooth_phantoms import (
    create_jaw_phantom,
    create_label_map,
    create_phantom_scan,
    reorder_axes,
)

HEAD = {name: load_mean_points()[name] for name in ("S", "N", "A", "B", "Me")}  # 0.2 mm a pixel


def shift_points(points, **offsets):
    return {name: tuple(np.add(point, offsets.get(name, 0))) for name, point in points.items()}


def write_cohort(directory, rows, annotations=()):
    """Write a cohort. Each of `annotations` is a case, a rater and their points."""
    directory.mkdir(parents=True)
    with (directory / "cases.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(c for row in rows for c in row)))
        table.writeheader()
        table.writerows(rows)
    points = [
        {"case": case, "rater": rater, "landmark": name, "x": float(x), "y": float(y)}
        for case, rater, rater_points in annotations
        for name, (x, y) in rater_points.items()
    ]
    if points:
        write_table(directory / "landmarks.csv", points)
    return directory


def write_job_directory(directory, job, results):
    """Write job results. Each is a function that writes the case's files, or an error message."""
    rows = []
    for number, (case, result) in enumerate(results.items()):
        row, case_directory = {"case": case, "folder": str(number)}, directory / str(number)
        if isinstance(result, str):
            rows.append(row | {"status": "failed", "message": result})
            continue
        write_result(case_directory, job, case, result(case_directory))
        write_json(
            case_directory / ".written.json",
            {"files": {f.name: [compute_file_digest(f)] for f in case_directory.iterdir()}},
        )
        rows.append(row | {"status": "ok"})
    write_table(directory / "results.csv", rows)
    return directory


def create_tracing_writer(points):
    return lambda case_directory: TracedFilm(
        Tracing.from_manual_points(points), Calibration(0.2, "typed")
    ).to_json()


def save_film_scene(path, points, stage=None, flagged=()):
    unchecked = {name: Landmark.from_proposal(Proposal((HEAD[name],))) for name in flagged}
    with create_private_scene() as scene:
        film = add_film(
            scene, Film(np.zeros((8, 8), np.uint8), Calibration(0.2, "typed")), "f", 0.2
        )
        CephNodes(film).points.write_tracing(
            Tracing({**Tracing.from_manual_points(points).landmarks, **unchecked})
        )
        CvmNodes(film).write_choices("shape", stage)
        save_scene(scene, path)


def run_comparison(*paths):
    sets = read_result_sets(paths)
    pairs = build_pairs(sets)
    return build_comparison_tables(sets, pairs, build_overlap_rows(pairs))


def get_single_row(rows, **row_values):
    (row,) = (row for row in rows if row_values.items() <= row.items())
    return row


def test_rater_comparison_writes_reproducible_tables_figures_and_report(tmp_path, capsys):
    names, three = ["=1+1", "<b>$x$", "c", "d"], {n: HEAD[n] for n in ("S", "N", "A")}
    annotations = [(name, "one", shift_points(three, A=(n, 0))) for n, name in enumerate(names)]
    annotations += [
        (name, "$two_{", shift_points(three, A=(10 + 3 * n, n % 2))) for n, name in enumerate(names)
    ]
    # Product tables escape such a name with a quote, and user tables do not.
    rows = [{"case": name, "mm_per_pixel": 0.2} for name in ["'=1+1", *names[1:], "unlabelled"]]
    table, output_directory = (
        write_cohort(tmp_path / "study", rows, annotations[:-1]) / "cases.csv",
        tmp_path / "out",
    )
    assert main(["compare", str(table), "-o", str(output_directory)]) == 0
    point = get_single_row(read_rows(output_directory / "points.csv"), point="A")
    assert (float(point["forward"]), point["n"]) == (pytest.approx(2.4), "3")
    assert (
        get_single_row(read_rows(output_directory / "left_out.csv"), case="d")["set"]
        == "study $two_{"
    )
    assert "'=1+1" in {row["case"] for row in read_rows(output_directory / "distances.csv")}
    record = read_json(output_directory / "record.json")
    assert all((output_directory / name).stat().st_size for name in record["files"])
    assert {"ellipses.pdf", "bland-altman-1.png"} < set(record["files"])
    assert compute_file_digest(table) in {
        row["sha256"] for row in read_rows(output_directory / "inputs.csv")
    }
    pages = pypdfium2.PdfDocument(output_directory / "report.pdf")
    text = " ".join(page.get_textpage().get_text_range() for page in pages)
    for expected_text in (
        "study $two_{",
        "ICC(2,1)",
        "Dahlberg's error",
        "growth-assessment compare",
        record["inputs"]["sha256"],
    ):
        assert expected_text in text
    assert "left_out.csv" in capsys.readouterr().out

    stages = [write_cohort(tmp_path / n, [{"case": "a", "stage": 3}]) for n in ("first", "second")]
    assert main(["compare", *map(str, stages), "-o", str(output_directory)]) == 0
    assert (
        not (output_directory / "left_out.csv").exists()
        and not (output_directory / "ellipses.png").exists()
    )


def test_an_uncalibrated_film_gives_pixels_and_angles_but_no_millimetres(tmp_path):
    rows = [
        {"case": "stated", "mm_per_pixel": 0.2},
        {"case": "nominal", "mm_per_pixel": 0.2, "scale": "nominal"},
        {"case": "impossible", "mm_per_pixel": 0.5},
        {"case": "none"},
    ]
    points = {"one": HEAD, "two": shift_points(HEAD, A=(3, 4))}
    annotations = [
        (row["case"], rater, rater_points) for row in rows for rater, rater_points in points.items()
    ]
    tables = run_comparison(write_cohort(tmp_path / "study", rows, annotations))
    in_mm, in_pixels = (
        get_single_row(tables["points"], point="A", unit=unit) for unit in ("mm", "pixel")
    )
    assert (in_mm["n"], in_mm["mean"], in_pixels["n"], in_pixels["mean"]) == pytest.approx(
        (1, 1, 3, 5)
    )
    assert [get_single_row(tables["measures"], quantity=name)["n"] for name in ("S-N", "SNA")] == [
        1,
        4,
    ]


@pytest.mark.parametrize("rotation", [[[1, 0], [0, 1]], [[-1, 0], [0, 1]], [[0, -1], [1, 0]]])
def test_anterior_and_superior_follow_the_head_on_a_mirrored_or_rotated_film(tmp_path, rotation):
    points = {"one": load_mean_points(), "two": shift_points(load_mean_points(), A=(10, -5))}
    annotations = [
        ("a", r, {n: np.dot(rotation, p) + 2000 for n, p in rater_points.items()})
        for r, rater_points in points.items()
    ]
    tables = run_comparison(
        write_cohort(tmp_path / "study", [{"case": "a", "mm_per_pixel": 0.2}], annotations)
    )
    row = get_single_row(tables["distances"], point="A")
    assert (row["forward"], row["up"]) == pytest.approx((2, 1))


def test_model_is_compared_with_each_rater_and_their_mean_without_dropping_cases(tmp_path):
    cases = ("a", "b", "failed", "only labelled")
    raters = {"one": shift_points(HEAD, A=(-5, 0)), "two": shift_points(HEAD, A=(5, 0))}
    annotations = [
        (case, rater, rater_points) for case in cases for rater, rater_points in raters.items()
    ]
    labels = write_cohort(
        tmp_path / "labels", [{"case": c, "mm_per_pixel": 0.2} for c in cases], annotations
    )
    without_b = {name: point for name, point in HEAD.items() if name != "B"}
    results = {
        "a": create_tracing_writer(HEAD),
        "b": create_tracing_writer(without_b),
        "failed": "Not a film.",
    }
    tables = run_comparison(labels, write_job_directory(tmp_path / "model", "landmarks", results))
    means = {(r["reference"], r["other"]): r["mean"] for r in tables["points"] if r["point"] == "A"}
    assert means == pytest.approx({
        ("labels", "model"): 0, ("labels one", "labels two"): 2,
        ("labels one", "model"): 1, ("labels two", "model"): 1,
    }, abs=0.01)  # fmt: skip
    reasons = {row["case"]: row["reason"] for row in tables["left_out"] if row["set"] == "model"}
    assert reasons.keys() == {"b", "failed", "only labelled"}
    assert "point B" in reasons["b"] and "Not a film." in reasons["failed"]
    assert (
        get_single_row(tables["all_sets"], quantity="SNA", figure="ICC(2,1)")["sets"].count(";")
        == 2
    )


def test_several_raters_stages_and_times_come_from_one_table(tmp_path):
    stages = {"x": (1, 2, 3, 4, 5, 6), "y": (1, 2, 3, 4, 5, 5), "z": (2, 2, 3, 4, 5, "CS9")}
    rows = [
        {"case": case, "rater": rater, "stage": stage, "seconds": 10 * number + case * number}
        for number, (rater, rater_points) in enumerate(stages.items(), 1)
        for case, stage in enumerate(rater_points)
    ]
    tables = run_comparison(write_cohort(tmp_path / "s", rows))
    pair = {"reference": "s x", "other": "s y", "quantity": "CVM stage"}
    assert get_single_row(tables["classes"], figure="kappa", **pair)["value"] == pytest.approx(0.8)
    assert get_single_row(tables["confusion"], reference_value=6, other_value=5, **pair)["n"] == 1
    assert (
        get_single_row(tables["all_sets"], quantity="CVM stage", figure="Fleiss's kappa")["n"] == 5
    )
    assert "CS9" in get_single_row(tables["left_out"], set="s z")["reason"]
    assert get_single_row(tables["times"], set="s y")["mean_seconds"] == 25
    assert get_single_row(tables["paired_tests"], first="s x", second="s y")[
        "difference"
    ] == pytest.approx(12.5)


def test_shared_cohort_stage_is_not_counted_as_rater_agreement(tmp_path):
    annotations = [("a", rater, HEAD) for rater in ("one", "two")]
    assert not run_comparison(
        write_cohort(tmp_path / "study", [{"case": "a", "stage": 3}], annotations)
    )["classes"]


def test_tables_in_one_directory_do_not_share_their_points(tmp_path):
    study = write_cohort(
        tmp_path / "study", [{"case": "a", "mm_per_pixel": 0.2}], [("a", "", HEAD)]
    )
    for name, angle in (("x", 80), ("y", 83)):
        write_table(study / f"{name}.csv", [{"case": "a", "SNA": angle}])
    tables = run_comparison(study / "x.csv", study / "y.csv")
    assert (tables["distances"], get_single_row(tables["measures"])["bias"]) == ([], 3)
    assert get_single_row(tables["measures"])["dahlberg"] == pytest.approx(3 / 2**0.5)
    x, y = HEAD["S"]
    write_table(study / "again.csv", [{"case": "a", "landmark": "Sella", "x": x + 5, "y": y}])
    row = get_single_row(run_comparison(study / "landmarks.csv", study / "again.csv")["distances"])
    assert (row["point"], row["distance"], row["unit"]) == ("S", pytest.approx(1), "mm")


def test_corrected_results_are_compared_with_their_automatic_values(tmp_path):
    output_directory = write_job_directory(
        tmp_path / "out",
        "landmarks",
        {"a": create_tracing_writer(HEAD), "b": create_tracing_writer(HEAD)},
    )
    with pytest.raises(InputError, match="Nobody has corrected"):
        read_result_sets([output_directory])
    save_film_scene(
        output_directory / "0" / "saved under another name.mrb", shift_points(HEAD, N=(0, 15))
    )
    for paths in ([output_directory], [output_directory, output_directory]):
        moved = [r for r in run_comparison(*paths)["distances"] if r["distance"] > 0.01]
        assert [(r["reference"], r["other"], r["case"], r["point"]) for r in moved] == [
            ("out corrected", "out", "a", "N")
        ]
    assert moved[0]["distance"] == pytest.approx(3, abs=0.01)
    assert "The other 1 count as accepted" in " ".join(
        read_result_sets([output_directory])[0].notes
    )


def test_labelling_directory_gives_finished_cases_with_their_times(tmp_path):
    labelled, scenes = tmp_path / "rater", tmp_path / "scenes"
    save_film_scene(labelled / "1.mrb", {"S": HEAD["S"]}, stage=4, flagged=["N"])
    save_film_scene(scenes / "=a.mrb", HEAD, stage=3)
    shutil.copy(labelled / "1.mrb", labelled / "unfinished.mrb")
    (scenes / "damaged.mrb").write_text("no zip")
    row = {"case": "=a", "scene": "1.mrb", "rater": "R", "seconds": 31.0, "is_blind": True}
    write_table(labelled / "labels.csv", [row])
    tables = run_comparison(labelled, scenes)
    row = get_single_row(tables["values"], quantity="CVM stage")
    assert (row["case"], row["reference_value"], row["other_value"]) == ("=a", 4, 3)
    assert [row["point"] for row in tables["distances"]] == ["S"]
    assert get_single_row(tables["times"], set="rater")["mean_seconds"] == 31
    assert "not a whole Slicer scene" in get_single_row(tables["left_out"], set="scenes")["reason"]


@pytest.mark.parametrize(
    ("scene", "quantity"),
    [
        ("format-1.mrb", "SNA"),
        ("format-1-canines.mrb", "alpha"),
        ("format-1-suture.mrb", "suture length"),
    ],
)
def test_each_jobs_scene_is_read(tmp_path, scene, quantity):
    from growth_assessment.workflows.comparison.scenes import read_scene_set

    shutil.copy(FIXTURES / scene, tmp_path / "a.mrb")
    assert quantity in read_scene_set(tmp_path, "scenes").annotations["a"].list_items().values()


def test_growth_results_are_matched_film_by_film(tmp_path):
    for name, gain in (("one", 0), ("two", 1)):
        lengths = enumerate((90, 92, 94, 99, 101, 102.5), 9)
        rows = [
            {"person": "p", "sex": "F", "age": age, "co_pog_mm": mm + gain} for age, mm in lengths
        ]
        write_table(tmp_path / "series.csv", rows)
        arguments = ["growth", tmp_path / "series.csv", "-o", tmp_path / name, "--outputs", "none"]
        assert main(list(map(str, arguments))) == 0
    tables = run_comparison(tmp_path / "one", tmp_path / "two")
    lengths = get_single_row(tables["measures"], quantity="Co-Pog in series")
    assert (lengths["n"], lengths["bias"], lengths["p"]) == (6, pytest.approx(1), None)
    peak = read_result(tmp_path / "one" / "p")["peak_age_years"]
    assert get_single_row(tables["values"], quantity="peak age")["other_value"] == peak


def test_masks_are_compared_across_grids_and_a_missed_canine_has_zero_overlap(tmp_path):
    teeth = create_jaw_phantom({})
    labels = write_cohort(tmp_path / "labels", [{"case": "a", "image": "a.nrrd", "mask": "m.nrrd"}])
    scan = create_phantom_scan(teeth)
    write_scan(labels / "a.nrrd", reorder_axes(scan, (2, 0, 1), (-1, 1, -1)))
    write_scan(labels / "m.nrrd", reorder_axes(create_label_map(teeth), (2, 0, 1), (-1, 1, -1)))
    found = create_jaw_phantom({23: None})
    result = {
        "a": lambda case_directory: (
            assess_canines(found).to_json() | write_teeth(case_directory, found)
        )
    }
    tables = run_comparison(labels, write_job_directory(tmp_path / "model", "canine", result))
    right, left = (get_single_row(tables["overlaps"], tooth=number) for number in (13, 23))
    assert (right["dice"], right["hd95_mm"], left["dice"], left["hd95_mm"]) == (1, 0, 0, None)
    assert get_single_row(tables["measures"], quantity="canine volume")["bias"] == pytest.approx(
        0, abs=0.01
    )
    assert "outline 23" in get_single_row(tables["left_out"], set="model")["reason"]


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        ("staged", "two or more sets"),
        ("staged staged", "given twice"),
        ("staged missing", "does not exist"),
        ("staged .", "is not a job's OUT folder"),
        ("staged renamed", "No case has the same name"),
        ("staged sutures", "Are they of one job"),
        ("staged out", "Choose another folder"),
    ],
)
def test_sets_that_cannot_be_compared_are_refused_with_the_cause(
    tmp_path, monkeypatch, capsys, paths, cause
):
    monkeypatch.chdir(tmp_path)
    for name, case, stage in (("staged", "01", 3), ("renamed", "1", 3), ("sutures", "01", "C")):
        write_cohort(tmp_path / name, [{"case": case, "stage": stage}])
    assert main(["compare", *paths.split(), "-o", "out"]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
