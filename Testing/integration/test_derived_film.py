"""Film jobs on a CBCT scan: discovery, truncation, scenes, and comparison with real films."""

import json
from dataclasses import replace

import numpy as np
import pytest

from growth_assessment import api
from growth_assessment.core.calibration import Calibration
from growth_assessment.core.errors import InputError
from growth_assessment.core.film_derivation import (
    DERIVED_NOTICE,
    MIXED_FILMS_WARNING,
    FilmDerivation,
)
from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.scan import apply_affine
from growth_assessment.core.tracing import Landmark, Proposal, Tracing
from growth_assessment.datasets.case_inputs import ScanInput
from growth_assessment.datasets.mean_head import load_mean_points
from growth_assessment.datasets.truncation import unset_truncated_landmarks
from growth_assessment.features.cvm.result import StagedNeck, assess_maturity
from growth_assessment.features.growth.assessment import assess_growth
from growth_assessment.features.growth.series import DatedFilm, Series
from growth_assessment.features.landmarks.superimposition import superimpose_tracings
from growth_assessment.io.model_directory import open_model
from growth_assessment.workflows.batch import case_request
from support.commands import NO_OUTPUTS, run_command, write_text_files
from support.files import read_pdf_text, read_result, read_rows
from support.scan_writers import create_noise_scan, write_multi_frame, write_nifti, write_series
from support.serial_films import create_traced_film


def create_derivation(bottom=900, lateral_back=0):
    """Return a rectangular field of view around the mean tracing, at 0.2 mm a pixel."""

    def create_outline(back):
        return (back, 0), (1000, 0), (1000, bottom), (back, bottom)

    pixel_to_ras = tuple(map(tuple, np.diag([0.2, 0.2, 1, 1]).tolist()))
    return FilmDerivation(pixel_to_ras, create_outline(0), ((), create_outline(lateral_back)))


DERIVED = Calibration(0.2, "scan", 1.0, create_derivation())


def list_unset_names(tracing, derivation):
    return set(tracing.points) - set(unset_truncated_landmarks(tracing, derivation).points)


def test_points_outside_the_field_are_unset_unless_a_user_placed_them():
    tracing = create_traced_film(12).tracing
    assert list_unset_names(tracing, create_derivation(bottom=740)) == {"Me", "Gn"}
    assert list_unset_names(tracing, create_derivation(lateral_back=330)) == {"Po"}
    edited = tracing.replace_landmark("Me", Landmark(tracing.points["Me"]))
    assert list_unset_names(edited, create_derivation(bottom=740)) == {"Gn"}


def test_a_truncated_point_that_was_placed_on_another_structure_is_unset():
    misplaced = Landmark.from_proposal(Proposal(((500, 300),), needs_review=True))
    tracing = create_traced_film(12).tracing.replace_landmark("Me", misplaced)
    assert "Me" in list_unset_names(tracing, create_derivation(bottom=740))
    assert list_unset_names(tracing, create_derivation()) == set()


def test_a_vertebra_needs_a_margin_to_the_edge_of_the_field():
    pixel = load_mean_points()["C4la"]
    tracing = Tracing({"C4la": Landmark.from_proposal(Proposal((pixel,)))})
    assert list_unset_names(tracing, create_derivation(bottom=pixel[1] + 10)) == {"C4la"}
    assert list_unset_names(tracing, create_derivation(bottom=pixel[1] + 20)) == set()


def test_a_derived_scale_is_stored_and_is_never_overridden():
    assert Calibration.from_json(json.loads(json.dumps(DERIVED.to_json()))) == DERIVED
    assert DERIVED.apply_overrides(0.1, 1.1) == DERIVED


def test_a_superimposition_of_a_derived_and_a_real_film_is_marked():
    derived = create_traced_film(12, calibration=DERIVED)
    mixed = superimpose_tracings(create_traced_film(10), derived)
    assert mixed.match_warnings == [MIXED_FILMS_WARNING]
    assert not mixed.has_repeat_error
    assert superimpose_tracings(derived, derived).has_repeat_error
    unknown_enlargement = create_traced_film(10, calibration=Calibration(0.2, "typed"))
    assert superimpose_tracings(unknown_enlargement, derived).scale_problem


def test_a_growth_series_marks_a_mix_and_needs_the_real_films_enlargement():
    traced = create_traced_film(12, calibration=DERIVED)
    derived = DatedFilm(12, None).measure_from_tracing(traced, Tracing())
    assert DatedFilm.from_json(derived.to_json()).is_derived
    real = DatedFilm(11, derived.co_pog_mm * 1.08 - 2, enlargement=1.08)
    assert MIXED_FILMS_WARNING in assess_growth(Series("child", [real, derived])).warnings
    with pytest.raises(InputError, match="has no enlargement"):
        assess_growth(Series("child", [replace(real, enlargement=None), derived]))


def test_a_scans_assumptions_are_warnings_of_the_tracing_and_the_stage():
    derivation = replace(create_derivation(), review_reasons=("The spacing was assumed.",))
    traced = create_traced_film(12, calibration=replace(DERIVED, derivation=derivation))
    vertebrae = {name: load_mean_points()[name] for name in VERTEBRA_POINTS}
    neck = StagedNeck(Tracing.from_manual_points(vertebrae), derivation=derivation)
    for result in (traced, assess_maturity(neck, open_model("shape"))):
        assert result.warnings[0].startswith(DERIVED_NOTICE)
        assert result.warnings[1] == "The spacing was assumed."


@pytest.fixture
def list_scan_cases(worker_requests, echo_pipeline, tmp_path):
    """Return a function that runs `landmarks`, and lists the cases whose input was a scan."""

    def list_cases(*arguments):
        worker_requests.clear()
        run_command("landmarks", *arguments, "-o", tmp_path / "out", *NO_OUTPUTS)
        return [
            request.case.name
            for request in worker_requests
            if isinstance(request, case_request.RunCaseRequest)
            and isinstance(request.case.input.image, ScanInput)
        ]

    return list_cases


def test_a_scan_among_films_is_passed_over_unless_it_is_asked_for(list_scan_cases, tmp_path):
    images = write_text_files(tmp_path / "images", film="text")
    write_nifti(images / "volume.nii.gz", create_noise_scan())
    write_series(images / "slices", create_noise_scan())
    write_multi_frame(images / "frames.dcm", create_noise_scan())
    (tmp_path / "cases.csv").write_text("case,image\nrow,images/slices\n")

    assert list_scan_cases(images) == []
    assert len(read_rows(tmp_path / "out/passed-over.csv")) == 3
    assert sorted(list_scan_cases(images, "--include-scans")) == ["frames", "slices", "volume"]
    assert not (tmp_path / "out/passed-over.csv").exists()
    for name in ("volume.nii.gz", "slices", "frames.dcm"):
        assert list_scan_cases(images / name) == [name.partition(".")[0]]
    assert list_scan_cases(tmp_path / "cases.csv") == ["row"]


def test_a_real_cbct_is_traced_into_an_editable_scene(worker_requests, shared_data, tmp_path):
    from growth_assessment.features.landmarks.scene.nodes import CephNodes
    from growth_assessment.mrml.bundles import create_private_scene, open_scene
    from growth_assessment.mrml.film_node import FilmNode, list_films

    path = shared_data / "cbct/head-cbct.nii.gz"
    assert run_command("landmarks", path, "-o", tmp_path, "--pixel-size", 0.1) == 0

    result = read_result(tmp_path / "head-cbct")
    assert result["warnings"][0].startswith(DERIVED_NOTICE)
    assert "derived from a CBCT scan" in read_pdf_text(tmp_path / "head-cbct/report.pdf")
    assert result["measurements"]["S-N"]["value"] == pytest.approx(68.5, abs=2)
    assert result["measurements"]["ANB"]["value"] < -6  # a patient before Class III surgery
    pixel_to_ras = np.array(result["calibration"]["derivation"]["pixel_to_ras"])
    menton = apply_affine(pixel_to_ras, np.array([*result["landmarks"]["Me"]["pixel"], 0]))
    scan = api.read_scan(path)
    below, above = scan.sample_nearest_voxels(menton + np.outer([-3, 2], [0, 0, 1]))
    assert above > 1.5 * below  # the symphysis ends at Me
    with create_private_scene() as scene:
        open_scene(scene, tmp_path / "head-cbct/scene.mrb")
        (film,) = map(FilmNode, list_films(scene))
        assert CephNodes(film).read_traced_film().warnings == result["warnings"]
        assert film.get_slab().shape == film.get_pixels().shape


def test_a_scan_that_cuts_c4_has_no_stage(worker_requests, shared_data):
    film = api.derive_film(shared_data / "cbct/head-cbct.nii.gz")
    with pytest.raises(InputError, match="does not show C4 whole"):
        api.classify_cvm_stage(film)
