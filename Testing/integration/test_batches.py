"""Reruns, mixed directories and interruptions, with an in-process worker and no network."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from growth_assessment.core.errors import InputError
from growth_assessment.features.landmarks import pipeline
from growth_assessment.io.files import read_json, write_json
from growth_assessment.io.model_directory import SHIPPED_MODELS
from growth_assessment.io.scratch import ScratchDirectory, remove_abandoned_directories
from growth_assessment.worker.process import Worker
from growth_assessment.workflows.batch import job_case, planning, runner, source
from growth_assessment.workflows.batch.batches import (
    BatchSettings,
    create_batch,
)
from growth_assessment.workflows.batch.case_directory import CaseDirectory
from growth_assessment.workflows.batch.progress import EtaEstimator, format_time_left
from growth_assessment.workflows.discovery.films import SkippedFiles
from growth_assessment.workflows.discovery.scans import find_scans
from support.commands import (
    NO_OUTPUTS,
    create_landmarks_batch,
    run_batch_statuses,
    run_command,
    write_text_files,
)
from support.files import read_result, read_rows, write_dicom
from support.scan_writers import create_noise_scan, write_multi_frame, write_series, write_with_itk

pytestmark = pytest.mark.usefixtures("worker_requests", "echo_pipeline")


def test_rerun_processes_only_new_changed_missing_or_failed_cases(tmp_path):
    write_text_files(tmp_path / "films", a="1", b="2", c="3", d="bad")
    assert run_batch_statuses(create_landmarks_batch(tmp_path)) == {
        "a": "ok",
        "b": "ok",
        "c": "ok",
        "d": "failed",
    }
    before = (tmp_path / "films" / "b.png").stat()
    write_text_files(tmp_path / "films", b="7", e="55")
    os.utime(tmp_path / "films" / "b.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "out" / "c" / "landmarks.mrk.json").unlink()
    expected = {"a": "unchanged", "b": "ok", "c": "ok", "d": "failed", "e": "ok"}
    assert run_batch_statuses(create_landmarks_batch(tmp_path, worker_count=3)) == expected
    assert [read_result(tmp_path / "out" / name)["text"] for name in ("b", "b-2")] == ["2", "7"]
    rows = [(r["case"], r["status"], r["length"]) for r in read_rows(tmp_path / "out/results.csv")]
    assert rows == [*((name, "ok", "1") for name in "babc"), ("d", "failed", ""), ("e", "ok", "2")]


def test_changed_setting_model_or_version_reruns_a_case_but_a_move_does_not(tmp_path, monkeypatch):
    write_text_files(tmp_path / "films", a="1")
    model, settings = tmp_path / "model", {}
    card = read_json(SHIPPED_MODELS / "landmarks" / "card.json")

    def is_run_once():
        both = [
            run_batch_statuses(create_landmarks_batch(tmp_path, **settings))["a"] for _ in range(2)
        ]
        return both == ["ok", "unchanged"]

    write_json(model / "card.json", card)
    for change in (
        {},
        {"mm_per_pixel": 0.1},
        {"enlargement": 1.1},
        {"outputs": ["overlay"]},
        {"options": {"convention": "isbi2015"}},
        {"models": [model]},
    ):
        settings |= change
        assert is_run_once(), change
    write_json(model / "card.json", card | {"sha256": "trained again"})
    assert is_run_once()
    monkeypatch.setattr(planning, "compute_program_digest", lambda: "the next version")
    assert is_run_once()
    moved = (tmp_path / "films").rename(tmp_path / "moved")
    assert run_batch_statuses(
        create_batch("landmarks", [moved], BatchSettings(tmp_path / "out", **settings))
    ) == {"a": "unchanged"}


def test_a_correction_made_while_its_case_runs_is_kept(tmp_path, monkeypatch):
    write_text_files(tmp_path / "films", a="1")
    run_batch_statuses(create_landmarks_batch(tmp_path))
    points, run_case = tmp_path / "out" / "a" / "landmarks.mrk.json", pipeline.PIPELINE.run_case

    def correct_and_run(case):
        points.write_text("a person's work")
        return run_case(case)

    monkeypatch.setattr(pipeline.PIPELINE, "run_case", correct_and_run)
    assert run_batch_statuses(create_landmarks_batch(tmp_path, mm_per_pixel=0.1)) == {"a": "kept"}
    assert points.read_text() == "a person's work"


def test_rerun_recovers_from_a_kill_at_any_step_of_replacing_a_result(tmp_path, monkeypatch):
    write_text_files(tmp_path / "films", a="old")
    run_batch_statuses(create_landmarks_batch(tmp_path))
    write_text_files(tmp_path / "films", b="other")
    snapshots = []

    def wrap_with_snapshot(action):
        def call_and_snapshot(path, *arguments, **options):
            action_result = action(path, *arguments, **options)
            snapshots.append(shutil.copytree(tmp_path / "out", tmp_path / str(len(snapshots))))
            return action_result

        return call_and_snapshot

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(Path, name, wrap_with_snapshot(getattr(Path, name)))
        run_batch_statuses(create_landmarks_batch(tmp_path, mm_per_pixel=0.1))
    assert any(
        not (output_directory / "a" / "result.json").exists() for output_directory in snapshots
    )
    for output_directory in snapshots:
        for result in output_directory.glob("[!.]*/result.json"):
            assert read_json(result)["text"] == result.with_name("landmarks.mrk.json").read_text()
        assert (output_directory / "b" / "result.json").exists() == (
            output_directory / "b"
        ).exists()
        assert (
            run_command(
                "landmarks",
                tmp_path / "films",
                "-o",
                output_directory,
                "--pixel-size",
                0.1,
                *NO_OUTPUTS,
            )
            == 0
        )
        assert [read_result(output_directory / name)["text"] for name in "ab"] == [
            "old0.1",
            "other0.1",
        ]
        names = {path.name for path in output_directory.iterdir()}
        assert names == {"a", "b", "results.csv", ".lock", ".outputs.json"}


def test_a_stopped_rerun_keeps_earlier_rows_and_lists_what_was_never_run(tmp_path):
    write_text_files(tmp_path / "films", **{"1/x.png": "1"})
    run_batch_statuses(create_landmarks_batch(tmp_path))
    write_text_files(tmp_path / "films", **{"2/x.png": "2"}, y="3")
    create_landmarks_batch(tmp_path).close()
    rows = [(row["case"], row["status"]) for row in read_rows(tmp_path / "out/results.csv")]
    assert rows == [("x", "ok"), ("x", "cancelled"), ("y", "cancelled")]


def test_films_with_the_same_name_keep_their_directories_and_record_their_source(tmp_path):
    write_text_files(tmp_path / "films", **{"P2/ceph.png": "2", "P3/ceph.png": "3"})
    run_batch_statuses(create_landmarks_batch(tmp_path))
    write_text_files(tmp_path / "films", **{"P1/ceph.png": "1"})
    run_batch_statuses(create_landmarks_batch(tmp_path))
    rows = {row["input"]: row["folder"] for row in read_rows(tmp_path / "out/results.csv")}
    assert rows == {"P1/ceph.png": "ceph-3", "P2/ceph.png": "ceph", "P3/ceph.png": "ceph-2"}
    assert read_result(tmp_path / "out" / "ceph-3")["text"] == "1"


def test_adding_a_person_keeps_the_results_and_labels_of_the_others(tmp_path):
    def read_person_rows(person):
        lengths = (100, 102, 104, 109, 111, 112)
        return "".join(
            f"{person},F,{9.1 + n},{mm},{person}{n}.png\n" for n, mm in enumerate(lengths)
        )

    table, settings = tmp_path / "series.csv", BatchSettings(tmp_path / "out", outputs=[])
    table.write_text(
        "person,sex,age,co_pog_mm,image\n" + read_person_rows("a") + read_person_rows("b")
    )
    run_batch_statuses(create_batch("growth", [table], settings))
    labels = read_rows(tmp_path / "out" / "phase-labels.csv")
    (tmp_path / "out" / "b" / "scene.mrb").write_text("a person's work")
    table.write_text(table.read_text() + read_person_rows("c"))
    assert run_batch_statuses(create_batch("growth", [table], settings)) == {
        "a": "unchanged",
        "b": "kept",
        "c": "ok",
    }
    now = read_rows(tmp_path / "out" / "phase-labels.csv")
    assert [row for row in labels if row["person"] == "a"] == now[: len(now) // 2] != []


def test_batch_and_rerun_call_counts_are_linear_in_the_case_count(tmp_path):
    def count_calls(count):
        root = tmp_path / str(count)
        write_text_files(root / "films", **{f"{n}/ceph.png": str(n) for n in range(count)})
        made = []
        sys.setprofile(note := lambda frame, event, _: made.append(event))
        threading.setprofile(note)
        try:
            for _ in range(2):
                with closing(create_landmarks_batch(root)) as batch:
                    while not batch.is_done:
                        batch.run_step()
        finally:
            sys.setprofile(None)
            threading.setprofile(None)
        return len(made)

    count_calls(1)
    assert count_calls(60) < 10 * count_calls(6)


def test_multi_person_table_is_fully_read_only_once(tmp_path, monkeypatch):
    table, read = tmp_path / "series.csv", []
    table.write_text("person,age,co_pog_mm\n" + "".join(f"{n},9.5,100\n" for n in range(5)))
    monkeypatch.setattr(source, "compute_file_digest", lambda path: read.append(path) or "same")
    assert (
        len(
            run_batch_statuses(
                create_batch("growth", [table], BatchSettings(tmp_path / "out", outputs=[]))
            )
        )
        == 5
    )
    assert read == [table]


def test_each_job_selects_its_inputs_from_a_mixed_directory_and_lists_skipped_files(
    tmp_path, capsys
):
    root = write_text_files(tmp_path / "films", a="1", **{"consent.pdf": "", "cbct/viewer.exe": ""})
    write_series(root / "cbct", create_noise_scan())
    write_multi_frame(root / "frames.dcm", create_noise_scan())
    write_with_itk(root / "volume.mhd", create_noise_scan())
    write_dicom(root / "IM1", np.zeros((9, 9), np.uint8))
    write_dicom(root / "DOSE", np.zeros((9, 9), np.uint8), Modality="SR")
    (root / "loop").symlink_to(root)
    assert run_command("landmarks", root, "-o", tmp_path / "out", *NO_OUTPUTS) == 0
    assert "Passed over 4 other files, 3 scans; see" in capsys.readouterr().out
    assert [row["case"] for row in read_rows(tmp_path / "out/results.csv")] == ["IM1", "a"]
    rows = read_rows(tmp_path / "out" / "passed-over.csv")
    scans = [row["path"] for row in rows if row["kind"] == "scan"]
    assert scans == ["cbct", "frames.dcm", "volume.mhd"]

    cases = find_scans([root], skipped := SkippedFiles())
    assert sorted(case.name for case in cases) == ["cbct", "frames", "volume"]
    assert str(skipped) == "2 films, 3 other files"
    assert run_command("landmarks", root / "cbct", "-o", tmp_path / "derived") == 1
    assert "too small for a cephalogram" in capsys.readouterr().err
    write_text_files(tmp_path / "letters", **{"letter.txt": "text"})
    assert run_command("landmarks", tmp_path / "letters", "-o", tmp_path / "none") == 2
    assert "only 1 other file." in capsys.readouterr().err


def test_input_digest_includes_the_detached_data_file_of_any_name(tmp_path):
    header = write_with_itk(tmp_path / "a.mhd", create_noise_scan())
    header.write_text(header.read_text().replace("a.raw", "voxels 1.bin"))
    voxels = (tmp_path / "a.raw").rename(tmp_path / "voxels 1.bin")
    before = source.InputSource(header).content_digest
    voxels.write_bytes(voxels.read_bytes()[::-1])
    assert None not in (before, after := source.InputSource(header).content_digest)
    assert before != after


def test_worker_is_restarted_to_bound_its_memory(tmp_path, monkeypatch, worker_requests):
    stopped_after = []
    monkeypatch.setattr(runner, "_CASES_PER_PROCESS", 2)
    monkeypatch.setattr(Worker, "stop", lambda _: stopped_after.append(len(worker_requests)))
    write_text_files(tmp_path / "films", **dict.fromkeys("abcde", "1"))
    assert set(run_batch_statuses(create_landmarks_batch(tmp_path)).values()) == {"ok"}
    assert stopped_after == [2, 4, 5]


def test_new_film_at_a_reused_path_does_not_inherit_a_renamed_scene(tmp_path):
    write_text_files(tmp_path / "films", a="one child")
    run_batch_statuses(create_landmarks_batch(tmp_path))
    (tmp_path / "out" / "a" / "2027-01-07-Scene.mrb").touch()
    run_batch_statuses(create_landmarks_batch(tmp_path))
    assert not (tmp_path / "out" / "a-2").exists()
    write_text_files(tmp_path / "films", a="another child")
    run_batch_statuses(create_landmarks_batch(tmp_path))
    assert [row["folder"] for row in read_rows(tmp_path / "out" / "results.csv")] == ["a", "a-2"]


def test_concurrent_batches_cannot_share_an_output_directory(tmp_path):
    write_text_files(tmp_path / "films", a="1")
    with (
        closing(create_landmarks_batch(tmp_path)),
        pytest.raises(InputError, match="Another batch"),
    ):
        create_landmarks_batch(tmp_path)
    assert run_batch_statuses(create_landmarks_batch(tmp_path)) == {"a": "ok"}


def test_directory_with_a_corrupt_record_is_not_modified(tmp_path):
    write_text_files(tmp_path / "films", a="1")
    run_batch_statuses(create_landmarks_batch(tmp_path))
    (tmp_path / "out" / "a" / ".written.json").write_text("")
    assert run_batch_statuses(create_landmarks_batch(tmp_path)) == {"a": "ok"}
    assert CaseDirectory(tmp_path / "out" / "a-2").record


def test_eta_excludes_model_loading(monkeypatch):
    eta_estimator, ends = EtaEstimator(worker_count=2), iter([60, 61, 63, 65])
    monkeypatch.setattr(
        "growth_assessment.workflows.batch.progress.time", SimpleNamespace(monotonic=ends.__next__)
    )
    for _ in range(2):
        eta_estimator.count_case()
        assert eta_estimator.estimate_seconds(100) is None
    eta_estimator.count_case()
    eta_estimator.count_case()
    assert eta_estimator.estimate_seconds(100) == 200
    texts = [format_time_left(seconds) for seconds in (0.2, 42, 59, 200, 3590, 4000)]
    assert [text[6:-5] for text in texts] == [
        "5 s",
        "40 s",
        "1 min",
        "3 min",
        "1 h 0 min",
        "1 h 7 min",
    ]


def test_panel_shows_the_eta_and_skipped_files(desktop, tmp_path, monkeypatch):
    monkeypatch.setattr(Worker, "prepare", lambda *_: None)
    monkeypatch.setattr(job_case, "write_result_scene", lambda *_: None)
    write_text_files(tmp_path / "films", **{str(n): str(n) for n in range(12)}, **{"notes.txt": ""})
    directory = desktop.open_module("CephLandmarks").batch_form
    form, shown = directory.ui, set()
    form.inputPath.currentPath = str(tmp_path / "films")
    form.outputPath.currentPath = str(tmp_path / "out")
    form.jobsBox.value = 2
    assert form.commandEdit.text.endswith("--jobs 2")
    form.progressBar.connect("valueChanged(int)", lambda _: shown.add(form.progressBar.format))
    for summary in ("12 ok", "12 unchanged"):
        form.startButton.click()
        desktop.wait_until(lambda: directory.batch is None)
        lines = [line.partition(";")[0] for line in form.log.plainText.splitlines()]
        assert lines == ["Passed over 1 other file", summary]
    assert any(text.startswith("%v of %m, about ") for text in shown)


def test_temporary_images_are_removed_only_for_exited_processes(tmp_path, monkeypatch):
    code = """
import os, signal
from growth_assessment.io.scratch import ScratchDirectory
folder = ScratchDirectory()
(folder.path / "film.npy").touch()
os.kill(os.getpid(), signal.SIGKILL)
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert list(tmp_path.glob("*/film.npy"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with closing(ScratchDirectory()) as live_directory:
        remove_abandoned_directories()
        assert list(tmp_path.iterdir()) == [live_directory.path]


def test_a_series_has_the_input_digest_that_format_1_stored(tmp_path):
    table = tmp_path / "series.csv"
    table.write_text("person,sex,age,co_pog_mm\na,F,9,100\na,F,10,102\na,F,11,106\n")
    assert run_command("growth", table, "-o", tmp_path / "out", *NO_OUTPUTS) == 0
    stored_digest = "85074d0404aba9e5ac213e5f570adca8672cb566b3d0a02a2d46d1675b8289ec"
    assert stored_digest in CaseDirectory(tmp_path / "out" / "a").record["input"]
