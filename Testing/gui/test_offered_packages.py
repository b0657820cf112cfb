"""Slicer is offered every package that a feature needs, and keeps the ones that it has."""

import importlib.metadata
import platform
import runpy
import sys
import tomllib

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from growth_assessment.core.errors import InputError, WorkerError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.features.canine.requests import SegmentTeethRequest
from growth_assessment.registry import JOB_NAMES, get_job_spec
from growth_assessment.worker.execution import execute_request
from growth_assessment.worker.extras import EXTRAS
from support.paths import REPOSITORY
from support.requests import ImportRequest

SLICER_5_12 = {
    "numpy": "2.4.6",
    "scipy": "1.17.1",
    "pillow": "12.2.0",
    "pydicom": "3.0.2",
    "highdicom": "0.27.0",
    "simpleitk": "2.5.5",
    "requests": "2.34.2",
    "packaging": "26.2",
}
IN_SLICER = {"slicer", "qt", "vtk", "vtkmodules", *sys.stdlib_module_names}


@pytest.fixture
def packages(desktop):
    from growth_assessment.gui import packages

    return packages


@pytest.fixture(scope="module")
def imported_distributions():
    """The distributions that some of our modules import, at once or in any function."""
    graph = grimp.build_graph("growth_assessment", include_external_packages=True, cache_dir=None)
    # Only `ScanInput.read_scan` makes this import, so the test adds it for the scan jobs alone.
    graph.remove_import(
        importer="growth_assessment.datasets.case_inputs",
        imported="growth_assessment.io.fast_scan_reader",
    )
    # A batch uses this module's bootstrap, and not the functions that import statsmodels.
    graph.remove_import(
        importer="growth_assessment.statistics.classification", imported="statsmodels"
    )
    distributions = importlib.metadata.packages_distributions()

    def find_distributions(*modules):
        reached = set().union(
            *(graph.find_upstream_modules(f"growth_assessment.{name}", True) for name in modules)
        )
        outside = {name.split(".")[0] for name in reached} - IN_SLICER - {"growth_assessment"}
        return {canonicalize_name(distributions[name][0]) for name in outside} - set(SLICER_5_12)

    return find_distributions


def parse_imports(*texts):
    found = map(Requirement, " ".join(texts).split())
    return {canonicalize_name(requirement.name): requirement.specifier for requirement in found}


def test_each_feature_is_offered_what_it_imports(packages, imported_distributions):
    def find_unoffered_packages(modules, *offers):
        return imported_distributions(*modules) - set(parse_imports(packages.WORKBOOKS, *offers))

    # The import graph includes imports inside functions that only training and CUDA call.
    lazy = {"torch", "monai", "huggingface-hub"}
    for job in JOB_NAMES:
        modules = [f"features.{job}.pipeline", f"features.{job}.requests"]
        if get_job_spec(job).input_kind is InputKind.SCAN:
            modules.append("io.fast_scan_reader")
        assert find_unoffered_packages(
            modules, packages.get_job_requirements(job), packages.REPORTS
        ) <= {
            *lazy,
            *(("nnunetv2", "dynamic-network-architectures") if job == "canine" else ()),
        }, job
    assert not find_unoffered_packages(["simulation.requests"], packages.SCAN_NETWORKS)
    with_nnunet = {"dynamic-network-architectures"}
    assert (
        find_unoffered_packages(
            ["features", "workflows", "worker", "gui"], packages.TRAINING, packages.NNUNET
        )
        == with_nnunet
    )


def test_slicer_is_offered_the_versions_that_pip_users_get(packages):
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    declared = parse_imports(*project["dependencies"])
    expected = {name: declared[name] for name in declared.keys() - {*SLICER_5_12, "slicer-core"}}
    assert parse_imports(packages.RUNTIME) == expected
    assert not {"torch", "monai"} & declared.keys()
    for extra, requirements in EXTRAS.items():
        assert parse_imports(*requirements) == parse_imports(
            *project["optional-dependencies"][extra]
        )


def test_the_tests_run_on_slicers_versions():
    lines = (REPOSITORY / "requirements-dev.txt").read_text().splitlines()
    pins = parse_imports(*(line.split("#")[0] for line in lines))
    assert {name: pins.get(name) for name in SLICER_5_12} == {
        name: f"=={version}" for name, version in SLICER_5_12.items()
    }


def test_install_constrains_slicer_packages_to_their_versions(desktop, packages):
    from support.desktop.packages import held

    desktop.missing_packages.add("reportlab")
    desktop.answers.append(True)
    assert packages.ensure_report_packages()
    assert desktop.installed_packages == ["reportlab"]
    assert set(parse_imports(*held)) >= {*SLICER_5_12, "vtk", "pip", "torch"}
    assert f"pillow=={importlib.metadata.version('pillow')}" in held


def test_failed_install_is_not_reported_as_success(desktop, packages):
    from support.desktop.packages import unobtainable

    for record in (desktop.missing_packages, unobtainable):
        record.add("reportlab")
    desktop.answers.append(True)
    assert not packages.ensure_report_packages()


def test_intel_macos_gets_inference_and_an_explanation_for_training(desktop, packages, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    desktop.missing_packages.update({"torch", "monai", "onnxruntime"})
    with pytest.raises(InputError, match="unavailable in an Intel program on macOS"):
        packages.ensure_installed(packages.TRAINING)
    assert desktop.installed_packages == []
    desktop.answers.append(True)
    assert packages.ensure_installed(packages.SCAN_NETWORKS)
    assert desktop.installed_packages == ["onnxruntime"]


def test_an_installed_onnxruntime_gpu_satisfies_the_requirement(desktop, packages):
    desktop.missing_packages.add("onnxruntime")
    assert packages.find_missing_requirements(packages.NETWORKS) == ["onnxruntime>=1.23"]
    desktop.installed_packages.append("onnxruntime-gpu")
    assert packages.find_missing_requirements(packages.NETWORKS) == []


def test_an_older_torch_is_not_replaced(desktop, packages, monkeypatch):
    get_version = importlib.metadata.version
    monkeypatch.setattr(
        importlib.metadata,
        "version",
        lambda name: "2.9.1+cu128" if name == "torch" else get_version(name),
    )
    with pytest.raises(InputError, match="not replaced"):
        packages.ensure_installed(packages.NNUNET)
    assert desktop.installed_packages == []


@pytest.mark.parametrize(
    ("system", "extra", "expected"),
    [
        ("Linux", "train", '-m pip install "torch>=2.9" "monai>=1.6" "huggingface_hub'),
        ("Linux", "nnunet", '"nnunetv2>=2.8"'),
        ("Darwin", "train", "unavailable in an Intel program on macOS"),
    ],
)
def test_job_without_torch_gives_install_instructions(monkeypatch, system, extra, expected):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(ImportRequest, "required_extra", extra)
    with pytest.raises(WorkerError) as caught:
        execute_request(ImportRequest("torch"))
    assert expected in str(caught.value)


def test_segmenting_with_nnunet_requires_its_extra():
    assert SegmentTeethRequest(None, [], [], nnunet="model").required_extra == "nnunet"


def test_batch_script_lists_missing_packages_and_installs_only_on_request(
    desktop, monkeypatch, capsys
):
    run = runpy.run_path(str(REPOSITORY / "Core" / "Resources" / "GrowthAssessmentBatch.py"))[
        "run_command"
    ]
    monkeypatch.setattr("growth_assessment.cli.main.main", lambda _: __import__("not_installed"))
    desktop.missing_packages.update({"torch", "statsmodels"})
    assert run(["compare"]) == 1
    assert "Slicer lacks statsmodels>=0.15. " in capsys.readouterr().err
    assert desktop.installed_packages == []
    assert run(["install-packages"]) == 0
    assert desktop.installed_packages == ["statsmodels"]
    assert run(["train"]) == 1
    assert (
        "torch>=2.9. This script installs them: -- install-packages train"
        in capsys.readouterr().err
    )
    assert run(["install-packages", "training"]) == 1
    assert "Unknown extra 'training'" in capsys.readouterr().err
    assert run(["install-packages", "train"]) == 0
    assert desktop.installed_packages == ["statsmodels", "torch"]
