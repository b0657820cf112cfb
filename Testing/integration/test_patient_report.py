"""One patient's report, from saved scenes and from a panel's button."""

import re
from dataclasses import replace

import pytest

from growth_assessment.cli.main import main
from growth_assessment.core.calibration import Calibration
from growth_assessment.core.film import Film
from growth_assessment.core.patient import Patient
from growth_assessment.core.point_names import LANDMARKS, VERTEBRA_POINTS
from growth_assessment.core.tracing import Ellipse, Landmark, Proposal, Tracing
from growth_assessment.datasets.mean_head import load_mean_points
from growth_assessment.features.growth.assessment import assess_growth
from growth_assessment.features.growth.series import DatedFilm, Series
from support.files import PATIENT_NAME, read_page_texts
from support.paths import FIXTURES


@pytest.fixture
def scene(desktop):
    import slicer

    return slicer.mrmlScene


@pytest.fixture
def add_traced_film(scene, sample):
    """Adds a film that a model has traced. `moved` are points that a person has pulled forwards."""
    from growth_assessment.features.landmarks.scene.nodes import CephNodes
    from growth_assessment.mrml.film_node import add_film

    def add_traced_film(name, age=None, sex=None, moved=None, flagged_names=()):
        pixels = sample.copy()
        pixels[0, : len(name)] = list(name.encode())[: len(name)]  # each name is another film
        film = add_film(scene, Film(pixels, Calibration(0.2, "typed", 1.0)), name, 0.2)
        film.patient, landmarks = Patient(age, sex), {}
        for point in LANDMARKS:
            x, y = load_mean_points()[point]
            proposal = Proposal(((x, y),), Ellipse(5, 5, 0), point in flagged_names)
            landmarks[point] = Landmark((x + (moved or {}).get(point, 0), y), proposal)
        CephNodes(film).apply_tracing(Tracing(landmarks, "a model"))
        return film

    return add_traced_film


@pytest.fixture
def save_scenes(scene, tmp_path):
    from growth_assessment.mrml.bundles import save_scene

    def save_scenes(name="scene"):
        save_scene(scene, tmp_path / f"{name}.mrb")
        scene.Clear()
        return tmp_path / f"{name}.mrb"

    return save_scenes


@pytest.fixture
def run_report(tmp_path, capsys):
    """The pages' texts, or the message that refused them."""

    def run_report(*arguments):
        pdf = tmp_path / "out" / "patient-report.pdf"
        pdf.unlink(missing_ok=True)
        status = main(["report", *map(str, arguments), "-o", str(pdf.parent)])
        assert status == (0 if pdf.exists() else 2)
        return capsys.readouterr().err if status else read_page_texts(pdf)

    return run_report


def add_stage(film, clinician_stage):
    from growth_assessment.features.cvm.scene.nodes import CvmNodes

    CvmNodes(film).points.write_tracing(
        Tracing.from_manual_points({n: load_mean_points()[n] for n in VERTEBRA_POINTS})
    )
    CvmNodes(film).write_choices("shape", clinician_stage)


def add_series(scene, person, sex=None):
    from growth_assessment.features.growth.scene.nodes import write_growth

    lengths = zip(range(9, 15), (100, 102, 104, 109, 111, 112), strict=True)
    films = [DatedFilm(age, mm, 0.3, 1.0) for age, mm in lengths]
    return write_growth(scene, assess_growth(Series(person, films, sex)))


def test_summary_has_corrected_results_with_their_review_reasons(
    add_traced_film, scene, save_scenes, run_report
):
    from growth_assessment.features.landmarks.scene.nodes import CephNodes

    add_traced_film("before", 10, "female", flagged_names=["Go"])
    earlier = save_scenes("earlier")
    film = add_traced_film("<b>after", 14, "female", moved={"A": 25})
    add_stage(film, 2)
    anb = CephNodes(film).read_traced_film().measurements["ANB"].value
    later = save_scenes("later")
    add_series(scene, "her")
    summary, *pages = run_report(later, earlier, save_scenes("growth"))
    for text in (
        "<b>after · Female, 14.0 years",
        "CS2, pre-pubertal (recorded by the clinician)",
        "puts this film before the peak, but the fastest measured growth is from age 11.0 to 12.0",
        f"ANB {anb:.1f}°",
        "ANB +5.",
        "Within tracing error: SNB",
    ):
        assert text in summary
    titles = ("Your results", "Cephalom", "Superimp", "Skeletal maturity", "Mandibular growth")
    titles += ("Cephalom", "Earlier or undated", "Technical appendix")
    assert all(map(str.startswith, pages, titles))
    assert "checked against the other results" in pages[0]
    assert "within error" in pages[2]
    assert "10.0 years" in pages[5]
    assert "Details: page 7" in pages[6]
    assert "Check these points: Go." in pages[6]
    assert "undated results are listed on page 8" in summary


def test_an_outdated_stage_is_flagged(add_traced_film, save_scenes, run_report):
    add_stage(add_traced_film("before", 10), 2)
    add_traced_film("after", 12.5)
    summary, family_page, *_ = run_report(save_scenes())
    assert "This stage is from 2.5 years before the latest image" in summary
    assert "checked against the other results" in family_page


def test_assess_makes_no_series_of_a_detector_scale_and_another(add_traced_film):
    from growth_assessment.core.errors import InputError
    from growth_assessment.features.growth.scene.adapter import ADAPTER

    films = [add_traced_film("before", 10), add_traced_film("after", 12)]
    for film, source in zip(films, ("header", "detector"), strict=True):
        film.calibration = Calibration(0.2, source)
    with pytest.raises(InputError, match="Only one film is measured at the detector"):
        ADAPTER.write_series("series", [film.node for film in films])
    films[0].calibration = films[1].calibration
    assert len(ADAPTER.write_series("series", [film.node for film in films]).content["films"]) == 2


def test_scenes_of_the_first_format_give_the_scans_pages(run_report):
    summary, *pages = run_report(*FIXTURES.glob("format-1-*.mrb"))
    assert "Right canine (13)" in summary
    titles = ("Your results", "Surgeon's sheet", "Maxillary canines", "Canine planning")
    titles += ("Midpalatal suture", "Technical appendix")
    assert all(page.startswith(title) for page, title in zip(pages, titles, strict=True))
    assert re.findall(r"Details: page (\d)", summary) == ["4", "6"]


def test_film_in_two_scenes_is_reported_once_from_the_corrected_scene(
    add_traced_film, save_scenes, run_report
):
    add_traced_film("film", 12, flagged_names=["A"])
    automatic = save_scenes("automatic")
    add_traced_film("film", moved={"A": 25})
    corrected = save_scenes("corrected")
    summary, *_ = run_report(automatic, corrected)
    assert "Check these points" not in summary
    assert "12.0 years" in summary
    add_traced_film("film", moved={"B": 25}).calibration = Calibration(0.21, "ruler", 1.0)
    summary, *_ = run_report(corrected, save_scenes("other"))
    assert "correct this film differently" in summary
    assert "scale this film differently. Used: 0.2 mm" in summary
    add_traced_film("film", 15)
    assert "at ages 12.0 and 15.0" in run_report(automatic, save_scenes("older"))


def test_a_series_follows_its_films_corrections(add_traced_film, scene, save_scenes, run_report):
    from growth_assessment.mrml.patient_identity import link_films

    films = [add_traced_film("one", 10), add_traced_film("two", 12, flagged_names=["Co"])]
    link_films(add_series(scene, "stale"), [film.node for film in films])
    summary = run_report(save_scenes())[0]
    assert "Check Co and Pog at age 12.0" in summary
    assert "Growth peaked" not in summary
    assert "only saved in one scene" not in summary


def test_section_without_a_result_is_listed_and_the_others_are_reported(
    add_traced_film, save_scenes, run_report
):
    from growth_assessment.features.cvm.scene.nodes import CvmNodes

    unplaced_landmarks = dict.fromkeys(VERTEBRA_POINTS, Landmark.from_proposal(Proposal()))
    CvmNodes(add_traced_film("film")).points.write_tracing(Tracing(unplaced_landmarks, "a model"))
    summary, *_ = run_report(save_scenes())
    assert "No result ▲ The film does not show the vertebrae" in summary


def test_a_scene_of_several_peoples_films_needs_a_choice(add_traced_film, save_scenes, run_report):
    add_traced_film("patient-1")
    add_traced_film("patient-2")
    path = save_scenes()
    assert "may be several people's" in run_report(path)
    assert "patient-1" not in " ".join(run_report(path, "--only", "patient-2"))
    assert "There are: 'patient-1', 'patient-2'" in run_report(path, "--only", "patient-3")
    add_traced_film("patient-1", 10)
    add_traced_film("patient-2", 12)
    assert all("only saved in one scene" in page for page in run_report(save_scenes()))
    assert "holds no result" in run_report(save_scenes("empty"))


def test_undated_films_beyond_two_leave_the_first_page(add_traced_film, save_scenes, run_report):
    scenes = []
    for name in ("first", "second", "third"):
        add_traced_film(name)
        scenes.append(save_scenes(name))
    summary, family, *pages = run_report(*scenes)
    assert summary.count("This image has no age") == 2
    assert "appear" not in family
    assert pages[3].startswith("Earlier or undated results")
    assert "third" in pages[3]


def assign_patient(film, patient_id, name):
    tree = film.node.GetScene().GetSubjectHierarchyNode()
    patient = tree.CreateSubjectItem(tree.GetSceneItemID(), name)
    tree.SetItemAttribute(patient, "DICOM.PatientID", patient_id)
    tree.SetItemAttribute(patient, "DICOM.PatientName", name)
    tree.CreateItem(tree.CreateStudyItem(patient, "study"), film.node)


def test_conflicting_patient_identifiers_stop_the_report_without_showing_a_name(
    add_traced_film, scene, save_scenes, run_report
):
    assign_patient(add_traced_film("first", 10, "female"), "17", PATIENT_NAME)
    patient_film = save_scenes("hers")
    assert PATIENT_NAME[:9] not in " ".join(run_report(patient_film))
    add_traced_film("second", 12, "male")
    assert "female and male" in run_report(patient_film, save_scenes("his"))
    assign_patient(add_traced_film("second", 12), "18", "Other^Person")
    message = run_report(patient_film, save_scenes("other"))
    assert "different patients in DICOM" in message
    assert PATIENT_NAME[:9] not in message
    add_series(scene, "patient-1")
    add_series(scene, "patient-2")
    assert "two people's growth" in run_report(save_scenes())


def test_button_reports_only_selected_images_and_renders_in_the_background(
    desktop, add_traced_film, tmp_path
):
    import qt
    import slicer

    from growth_assessment.gui.exports import finish_exports
    from growth_assessment.gui.patient_report import export_patient_report
    from growth_assessment.mrml.nodes import set_json_attribute

    film = add_traced_film("patient-1 now", 12)
    add_traced_film("patient-1 then", 10)
    add_traced_film("patient-2", 11)
    set_json_attribute(add_traced_film("blind", 9).node, "Blind", True)

    def select_earlier_film():
        choices = slicer.util.mainWindow().findChild(qt.QListWidget)
        states = [choices.item(row).checkState() for row in range(choices.count)]
        assert states == [qt.Qt.Checked, qt.Qt.Unchecked, qt.Qt.Unchecked]
        choices.item(1).setCheckState(qt.Qt.Checked)
        return True

    desktop.answers += [select_earlier_film, True, tmp_path / "patient-1.pdf"]
    export_patient_report(film)
    assert not (tmp_path / "patient-1.pdf").exists()
    film.patient = replace(film.patient, age_years=30)
    finish_exports()
    pages = read_page_texts(tmp_path / "patient-1.pdf")
    assert "10.0 to 12.0 years" in pages[0]
    assert "patient-2" not in " ".join(pages)
