"""The command line and Slicer's batch script, run as users run them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from growth_assessment.cli.main import main
from growth_assessment.datasets.mean_head import MEAN_FILM
from growth_assessment.io.model_directory import SHIPPED_MODELS
from support.files import PATIENT_NAME, read_pdf_text, read_result, read_rows, write_dicom

SPECIAL_CHARACTER_NAME = "Dr. Müller 患者 [1]"


def build_command(*arguments, environment=None):
    program = Path(sys.executable).with_name("growth-assessment")
    environment = os.environ | (environment or {})
    return subprocess.run([program, *arguments], capture_output=True, text=True, env=environment)


def run_command(*arguments):
    return main([str(word) for word in arguments])


@pytest.fixture(scope="module")
def mixed_batch(tmp_path_factory, sample):
    """One batch of good and bad rows, from a table as Excel saves it in Germany."""
    directory = tmp_path_factory.mktemp("mixed") / SPECIAL_CHARACTER_NAME
    directory.mkdir()
    shutil.copy(MEAN_FILM, directory / "film.jpg")
    write_dicom(directory / "IM1", sample, ImagerPixelSpacing=[0.2, 0.2])
    Image.fromarray(np.zeros((900, 900), np.uint8)).save(directory / "blank.png")
    rows = [
        "Our films",
        "Case;Image;MM_per_pixel;Scale;Age;Sex",
        "=1+1;film.jpg;0,2;stated;11,5;f",
        ";;;;;",
        "../x;film.jpg;0,2;nominal;;",
        "twin;IM1;;;;",
        "twin;film.jpg;0,07;;;",
        "blank;blank.png;;;;",
        "lost;lost.png;;;;",
        "old;film.jpg;;;eleven;",
        "zero;film.jpg;0;;;",
    ]
    (directory / "cases.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    output_directory = directory / "out"
    locale = {"LC_ALL": "de_DE.UTF-8", "HF_HUB_OFFLINE": "1"}
    return output_directory, build_command(
        "landmarks", directory / "cases.csv", "-o", output_directory, environment=locale
    )


def test_invalid_case_gets_one_error_line_and_the_others_finish(mixed_batch):
    output_directory, process = mixed_batch
    assert process.returncode == 1
    rows = read_rows(output_directory / "results.csv")
    assert [row["status"] for row in rows] == [*["ok"] * 4, *["failed"] * 3, "ok"]
    causes = ("not a lateral cephalogram", "No such file", "'eleven' is not a number")
    for line, cause in zip(process.stderr.splitlines(), causes, strict=True):
        assert cause in line
    assert not (output_directory / "blank").exists()


def test_a_case_has_every_output_and_they_agree(mixed_batch):
    directory = mixed_batch[0] / "=1+1"
    result = read_result(directory)
    assert {path.name for path in directory.glob("[!.]*")} == {
        *("result.json", "landmarks.mrk.json", "measurements.csv"),
        *("overlay.png", "report.pdf", "scene.mrb"),
    }
    assert result["format_version"] == 1
    assert result["measurements"]["S-N"]["value"] == pytest.approx(68, abs=1.5)
    assert result["patient"] == {"age_years": 11.5, "sex": "female"}
    assert f"{result['measurements']['SNA']['value']:.1f}°" in read_pdf_text(
        directory / "report.pdf"
    )
    markups = json.loads((directory / "landmarks.mrk.json").read_text())["markups"][0]
    for point in markups["controlPoints"]:
        pixel = result["landmarks"][point["label"]]["pixel"]
        assert point["position"][:2] == pytest.approx(np.multiply(pixel, 0.2))


def test_names_are_escaped_and_stay_inside_the_output_directory(mixed_batch):
    output_directory, _ = mixed_batch
    rows = read_rows(output_directory / "results.csv")
    assert [row["case"] for row in rows[:4]] == ["'=1+1", "../x", "twin", "twin"]
    assert [row["folder"] for row in rows[1:4]] == ["_x", "twin", "twin-2"]
    assert not (output_directory.parent / "x").exists()
    assert "=1+1" in read_pdf_text(output_directory / "=1+1" / "report.pdf")


def test_only_a_real_pixel_size_gives_millimetres(mixed_batch):
    for case, has_length, warning in (
        ("_x", False, "not calibrated"),
        ("zero", False, "not calibrated"),
        ("twin", True, "at the detector"),
        ("twin-2", False, "S-N 24 mm"),
    ):
        result = read_result(mixed_batch[0] / case)
        assert (result["measurements"]["Co-Pog"]["value"] is not None) == has_length
        assert result["measurements"]["ANB"]["value"] is not None
        assert warning in result["warnings"][0]


def test_the_patients_name_reaches_no_output(mixed_batch, tmp_path):
    output_directory, process = mixed_batch
    shutil.unpack_archive(output_directory / "twin" / "scene.mrb", tmp_path, "zip")
    files = [
        path
        for directory in (output_directory, tmp_path)
        for path in directory.rglob("*")
        if path.is_file()
    ]
    texts = [
        process.stdout,
        process.stderr,
        read_pdf_text(output_directory / "twin" / "report.pdf"),
    ]
    texts += [path.read_bytes().decode("latin-1") for path in files]
    assert not any(PATIENT_NAME[:9] in text for text in texts)


def test_a_rerun_overwrites_neither_a_correction_nor_another_film(sample, tmp_path):
    for name, pixels in (("a", sample), ("b", sample[:, ::-1])):
        (tmp_path / name).mkdir()
        Image.fromarray(pixels).save(tmp_path / name / "film.bmp")
    output_directory, quick = tmp_path / "out", ("--outputs", "none")
    assert run_command("landmarks", tmp_path / "a", "-o", output_directory, *quick) == 0
    edited = output_directory / "film" / "landmarks.mrk.json"
    edited.write_text("a person's work")
    assert (
        run_command(
            "landmarks", tmp_path / "b", tmp_path / "a", "-o", output_directory, *quick, "--jobs", 2
        )
        == 0
    )
    assert edited.read_text() == "a person's work"
    statuses = {row["folder"]: row["status"] for row in read_rows(output_directory / "results.csv")}
    assert statuses == {"film": "kept", "film-2": "ok"}
    assert not (output_directory / "film-2" / "scene.mrb").exists()
    assert all(row["SNA"] for row in read_rows(output_directory / "results.csv"))

    assert run_command("cvm", tmp_path / "b", "-o", output_directory) == 2
    assert read_result(output_directory / "film-2")["job"] == "landmarks"
    (tmp_path / "b" / "film.bmp").write_text("no longer a film")
    assert run_command("landmarks", tmp_path / "b", "-o", output_directory, *quick) == 1
    assert not (output_directory / "film-2" / "result.json").exists()
    assert read_result(output_directory / "film-2" / "previous")["job"] == "landmarks"

    Image.fromarray(sample[::-1]).save(tmp_path / "a" / "film.bmp")
    assert run_command("landmarks", tmp_path / "a", "-o", output_directory, *quick) == 0
    assert (output_directory / "film-3" / "result.json").exists()


def test_a_name_that_the_console_or_utf8_lacks_does_not_stop_a_batch(tmp_path):
    (tmp_path / "films").mkdir()
    for name in (os.fsdecode(b"M\xfcller.jpg"), "患者.jpg"):
        shutil.copy(MEAN_FILM, tmp_path / "films" / name)
    arguments = ["landmarks", tmp_path / "films", "-o", tmp_path / "out"]
    assert build_command(*arguments, environment={"PYTHONIOENCODING": "ascii"}).returncode == 0
    assert len(list(tmp_path.glob("out/*/scene.mrb"))) == 2


@pytest.mark.parametrize(
    "arguments",
    [
        ["landmarks", "-o", "out"],
        ["landmarks", "a.png", "-o", "out", "--pixel-size", "0"],
        ["landmarks", "a.png", "-o", "out", "--outputs", "pdf"],
        ["landmarks", "a.png", "-o", "out", "--model", "nowhere"],
        ["landmarks", "a.png", "-o", "out", "--convention", "mine"],
        ["landmarks", "a.png", "-o", "out", "--model", str(SHIPPED_MODELS / "cvm")],
        ["landmarks", "missing.csv", "-o", "out"],
        ["cvm", "-o", "out"],
    ],
)
def test_usage_error_exits_with_2_and_writes_nothing(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    process = build_command(*arguments)
    assert process.returncode == 2
    assert "Traceback" not in process.stderr
    assert not list(tmp_path.iterdir())


def test_altered_weights_are_refused(tmp_path):
    model = Path(shutil.copytree(SHIPPED_MODELS / "landmarks", tmp_path / "model"))
    with (model / "weights.safetensors").open("ab") as weights:
        weights.write(b" ")
    assert run_command("landmarks", MEAN_FILM, "-o", tmp_path / "out", "--model", model) == 1
    assert "do not match its card" in read_rows(tmp_path / "out" / "results.csv")[0]["message"]


def test_evaluate_scores_each_device_and_landmark(shared_data, tmp_path):
    source = shared_data / "aariz"
    lines = (source / "cases.csv").read_text().replace("images/", f"{source}/images/").splitlines()
    valid = [line for line in lines if ",valid," in line]
    (tmp_path / "cases.csv").write_text("\n".join([*lines[:3], *valid[::14]]))
    shutil.copy(source / "landmarks.csv", tmp_path)
    output_directory = tmp_path / "out"
    assert (
        run_command(
            "evaluate",
            "landmarks",
            tmp_path / "cases.csv",
            "-o",
            output_directory,
            "--split",
            "valid",
        )
        == 0
    )
    summary, errors = (
        read_rows(output_directory / "summary.csv"),
        read_rows(output_directory / "errors.csv"),
    )
    assert len(errors) == 29 * len(valid[::14])
    mean_mm = np.mean([float(row["error_mm"]) for row in errors])
    assert float(summary[0]["mean_mm"]) == pytest.approx(mean_mm, abs=1e-3)
    groups = [row["by"] for row in summary]
    assert (groups.count("landmark"), groups.count("scale")) == (29, 2)
    assert groups.count("device") > 1


def test_the_demo_runs_every_job_without_torch(tmp_path, tmp_path_factory):
    stub_directory = tmp_path_factory.mktemp("stubs")
    for package in ("torch", "monai"):
        (stub_directory / f"{package}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    search_path = os.pathsep.join([str(stub_directory), *sys.path])  # workers inherit it
    process = build_command("demo", "-o", tmp_path, environment={"PYTHONPATH": search_path})
    assert process.returncode == 0, process.stderr
    patient = tmp_path / "assess" / "sample-patient"
    statuses = {entry["job"]: entry["status"] for entry in read_result(patient)["results"]}
    assert statuses == dict.fromkeys(("landmarks", "cvm", "canine", "suture"), "ok")
    assert (patient / "patient-report.pdf").exists()
    growth = read_result(tmp_path / "growth" / "simulated-girl")
    assert growth["peak_age_years"] == pytest.approx(11.6)
    assert read_result(patient / "canine" / "simulated-scan")["canines"]["23"]["review"]
    assert (patient / "suture" / "simulated-scan" / "fused.png").exists()
    assert len(list(tmp_path.glob("*/*/scene.mrb"))) == 2
    pages = pypdfium2.PdfDocument(tmp_path / "patient-report.pdf")
    texts = [page.get_textpage().get_text_range() for page in pages]
    assert ["NOT A PATIENT" in text for text in texts] == [True] * 11
