"""The Python API runs its documented examples, and agrees with the command line."""

import doctest
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

import numpy as np
import pytest
from PIL import Image

from growth_assessment import api
from growth_assessment.datasets.mean_head import MEAN_FILM
from growth_assessment.features.growth.spec import SAMPLE_SERIES
from growth_assessment.io.files import read_json
from growth_assessment.io.model_directory import SHIPPED_MODELS
from growth_assessment.io.scan_files import write_scan
from growth_assessment.simulation.scans import create_sample_scan
from growth_assessment.worker.process import Worker
from growth_assessment.workflows import single_case
from growth_assessment.workflows.batch.case_request import CaseResponse
from support.commands import NO_OUTPUTS, run_command
from support.paths import REPOSITORY


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("api")
    shutil.copy(MEAN_FILM, directory / "film.jpg")
    (directory / "patient").mkdir()
    shutil.copy(MEAN_FILM, directory / "patient")
    shutil.copy(SAMPLE_SERIES, directory / "series.csv")
    write_scan(directory / "scan.nrrd", create_sample_scan(), compress=False)
    yield directory
    api.stop_worker()


@pytest.fixture(autouse=True)
def enter_sample_directory(sample_directory):
    with chdir(sample_directory):
        yield


def read_command_result(output_directory, *arguments):
    assert run_command(*arguments, "-o", output_directory, *NO_OUTPUTS) == 0
    (path,) = output_directory.glob("*/result.json")
    content = read_json(path)
    del content["case"]
    return content


def write_two_people(path):
    text = SAMPLE_SERIES.read_text()
    first_rows = text.splitlines()[1:3]
    path.write_text(text + "\n".join(first_rows).replace("simulated-girl", "second"))
    return path


def test_manual_examples_run():
    outcome = doctest.testfile(str(REPOSITORY / "docs" / "api.md"), module_relative=False)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize("module", [api, api.analyses, api.patients])
def test_docstring_examples_run(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_landmarks_match_the_command_line(tmp_path):
    table = tmp_path / "cases.csv"
    table.write_text(f"case,image,age,sex\na,{MEAN_FILM},11.125,F\n")
    options = ("--pixel-size", "0.2", "--enlargement", "1.08", "--convention", "isbi2015")
    expected = read_command_result(tmp_path / "output", "landmarks", table, *options)
    for film in ("film.jpg", api.read_film("film.jpg")):
        result = api.detect_landmarks(
            film,
            mm_per_pixel=0.2,
            enlargement=1.08,
            age_years=11.125,
            sex="F",
            convention="isbi2015",
        )
        assert result.content == expected


def test_cvm_stage_matches_the_command_line(tmp_path):
    expected = read_command_result(tmp_path, "cvm", "film.jpg", "--method", "gaussian")
    assert api.classify_cvm_stage("film.jpg", method="gaussian").content == expected


def test_growth_matches_the_command_line(tmp_path):
    expected = read_command_result(tmp_path, "growth", "series.csv")
    assert api.assess_growth("series.csv").content == expected


@pytest.mark.parametrize(
    ("job", "function"), [("canine", api.segment_canines), ("suture", api.assess_suture)]
)
def test_scan_in_memory_keeps_the_review_reasons_of_its_file(tmp_path, job, function):
    voxels = api.read_scan("scan.nrrd").voxels[:, ::-1, ::-1]
    sizes = " ".join(map(str, voxels.shape[::-1]))
    header = (
        f"ObjectType = Image\nNDims = 3\nDimSize = {sizes}\nElementSpacing = 0.4 0.4 0.4\n"
        "ElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    path = tmp_path / "no-orientation.mha"
    path.write_bytes(header.encode() + voxels.tobytes())
    result = function(api.read_scan(path))
    assert "left and right were assumed" in " ".join(result.warnings)
    assert result.content == read_command_result(tmp_path / "output", job, path)


def test_refusal_has_the_message_of_the_command_line(tmp_path, capsys):
    Image.new("L", (600, 600)).save(path := tmp_path / "blank.png")
    with pytest.raises(api.InputError) as refusal:
        api.detect_landmarks(path)
    assert run_command("landmarks", path, "-o", tmp_path / "output", *NO_OUTPUTS) == 1
    assert f"failed: {refusal.value}" in capsys.readouterr().err


def test_case_that_a_batch_marks_as_failed_raises(monkeypatch):
    response = CaseResponse({"status": "failed", "message": "The ends are off the palate."}, [])
    monkeypatch.setattr(Worker, "run", lambda worker, request: response)
    with pytest.raises(api.InputError, match="off the palate"):
        api.assess_suture("scan.nrrd")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mm_per_pixel": 0}, "mm_per_pixel must be from"),
        ({"mm_per_pixel": 50}, "mm_per_pixel must be from"),
        ({"enlargement": 8}, "enlargement of 8"),
        ({"age_years": 144}, "not an age in years"),
        ({"sex": "x"}, "neither F nor M"),
        ({"detector": "net"}, "detector must be one of network, templates"),
        ({"convention": "other"}, "other"),
        ({"models": "directory"}, "list of paths"),
        ({"models": [SHIPPED_MODELS / "canine"]}, "not for landmarks"),
    ],
)
def test_invalid_option_is_refused(options, message):
    with pytest.raises(api.InputError, match=message):
        api.detect_landmarks("film.jpg", **options)


@pytest.mark.parametrize("near", [[(1, 2)], [(1, 2, np.nan)], (1, 2, 3)])
def test_invalid_near_point_is_refused(near):
    with pytest.raises(api.InputError, match="three finite numbers"):
        api.segment_canines("scan.nrrd", near=near)


@pytest.mark.parametrize(
    ("function", "image", "message"),
    [
        (api.detect_landmarks, api.Film(np.zeros((50, 50))), "too small"),
        (api.detect_landmarks, api.Film(np.zeros((200, 200, 9), np.uint8)), "3D scan"),
        (api.segment_canines, api.Scan(np.zeros((9, 9)), np.eye(4)), "2D image"),
        (api.segment_canines, api.Scan(np.zeros((9, 9, 9)), np.eye(3)), r"\(4, 4\)"),
        (api.segment_canines, api.Scan(np.zeros((9, 9, 9)), np.eye(4) * 40), "implausible"),
    ],
)
def test_invalid_array_is_refused_like_a_file(function, image, message):
    with pytest.raises(api.InputError, match=message):
        function(image)


def test_table_of_several_people_needs_a_person(tmp_path):
    table = write_two_people(tmp_path / "series.csv")
    with pytest.raises(api.InputError, match="lists 2 people"):
        api.assess_growth(table)
    with pytest.raises(api.InputError, match="no row"):
        api.assess_growth(table, person="third")
    assert len(api.assess_growth(table, person="second").content["films"]) == 2


def test_concurrent_calls_receive_their_own_results(tmp_path):
    table = write_two_people(tmp_path / "series.csv")
    people = ["second", "simulated-girl"] * 3
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda person: api.assess_growth(table, person=person), people)
    assert [result.content["person"] for result in results] == people


def test_interrupt_stops_the_running_case(monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Worker, "poll", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            api.detect_landmarks("film.jpg")
    assert not single_case._workers[os.getpid()].is_busy
    assert api.assess_growth("series.csv").content["job"] == "growth"


def test_caller_loads_no_inference_library_and_leaves_no_files(tmp_path):
    script = (
        "import sys\n"
        "from growth_assessment import api\n"
        "assert not {'scipy', 'pydicom', 'SimpleITK', 'vtk'} & set(sys.modules)\n"
        "api.detect_landmarks('film.jpg')\n"
        "assert not {'onnxruntime', 'torch', 'slicer'} & set(sys.modules)\n"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []
