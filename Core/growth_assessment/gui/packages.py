"""Installs the packages that Slicer lacks, on first use and with the user's consent."""

import importlib.metadata
import tempfile
from pathlib import Path
from subprocess import CalledProcessError

import slicer.packaging
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from slicer.i18n import tr as _

from growth_assessment.core.errors import InputError
from growth_assessment.core.requirements import (
    MODEL_PACKAGES,
    NETWORK_PACKAGES,
    SCAN_PACKAGES,
    TEXTURE_PACKAGES,
)
from growth_assessment.registry import get_job_spec, list_job_specs
from growth_assessment.worker.extras import EXTRAS, INTEL_MACOS_MESSAGE, is_intel_macos

# Each constant is a space-separated list of pip requirements.
TEMPLATES = " ".join(MODEL_PACKAGES)
NETWORKS = " ".join(NETWORK_PACKAGES)
TEXTURE = " ".join(TEXTURE_PACKAGES)
SCAN_NETWORKS = " ".join(SCAN_PACKAGES)
REPORTS = "reportlab>=5.1 matplotlib>=3.11"
WORKBOOKS = "openpyxl>=3.1"
STATISTICS = "statsmodels>=0.15"  # for evaluate and compare
ALL_JOBS = " ".join(
    dict.fromkeys(package for spec in list_job_specs() for package in spec.required_packages)
)
RUNTIME = f"{ALL_JOBS} {REPORTS} {STATISTICS} {WORKBOOKS}"  # all but training and nnU-Net
TRAINING = " ".join([RUNTIME, *EXTRAS["train"]])
NNUNET = " ".join(EXTRAS["nnunet"])

# pip must not replace these: Slicer bundles them, or the user chose a build for their GPU.
_PINNED_PACKAGES = {
    *("numpy", "scipy", "pillow", "pydicom", "simpleitk", "requests", "packaging"),
    *("highdicom", "pyjpegls", "dicomweb-client", "vtk", "pip"),
    *("torch", "torchvision"),
}
# These install the same `onnxruntime` package, so a second distribution would overwrite the first.
_ONNXRUNTIME_VARIANTS = ("onnxruntime-gpu", "onnxruntime-directml", "onnxruntime-openvino")


def get_job_requirements(job: str) -> str:
    """Return the requirements that the job's spec declares."""
    return " ".join(get_job_spec(job).required_packages)


def get_requirements(extras: list[str]) -> str:
    """Return the runtime requirements and those of the named `extras`."""
    if unknown := set(extras) - EXTRAS.keys():
        message = _("Unknown extra '{name}'. Expected one of: {choices}.")
        raise InputError(message.format(name=min(unknown), choices=", ".join(EXTRAS)))
    return " ".join([RUNTIME, *(" ".join(EXTRAS[extra]) for extra in extras)])


def find_missing_requirements(requirements: str) -> list[str]:
    """Return the requirements that the installed packages do not satisfy."""
    resolved = map(_select_installed_variant, requirements.split())
    return [requirement for requirement in resolved if not slicer.packaging.pip_check(requirement)]


def has_network_packages(requirements: str = NETWORKS) -> bool:
    """Return whether all `requirements` are satisfied."""
    return not find_missing_requirements(requirements)


def ensure_installed(requirements: str, ask: bool = True) -> bool:
    """Install the unsatisfied `requirements`, after a prompt if `ask` is True.

    Return False if the user declines, or if pip fails; Slicer then displays the cause.
    """
    if not (unsatisfied := find_missing_requirements(requirements)):
        return True
    _check_torch_installable(unsatisfied)
    with tempfile.TemporaryDirectory() as directory:
        constraints = Path(directory) / "constraints.txt"
        constraints.write_text(_format_constraints())
        try:
            slicer.packaging.pip_ensure(
                unsatisfied,
                constraints=str(constraints),
                requester="GrowthAssessment",
                prompt_install=ask,
                prompt_restart=ask,
                show_progress=ask,  # a modal dialog, whose event loop runs while pip does
            )
        except (RuntimeError, CalledProcessError):
            return False
    return not find_missing_requirements(requirements)  # under --testing, Slicer installs nothing


def ensure_report_packages() -> bool:
    """Offer to install the packages that write PDF reports, and return whether they exist."""
    return ensure_installed(REPORTS)


def ensure_network_packages(requirements: str = NETWORKS) -> bool:
    """Offer to install the inference packages, and return whether they exist."""
    return ensure_installed(requirements)


def _select_installed_variant(requirement: str) -> str:
    """Redirect a requirement on `onnxruntime` to the variant that is installed, if any."""
    if Requirement(requirement).name == "onnxruntime":
        for variant in _ONNXRUNTIME_VARIANTS:
            if slicer.packaging.pip_check(variant):
                return requirement.replace("onnxruntime", variant)
    return requirement


def _check_torch_installable(unsatisfied: list[str]) -> None:
    """Raise InputError if torch is required but has no build here, or an older one is installed."""
    for requirement in map(Requirement, unsatisfied):
        if requirement.name != "torch":
            continue
        if is_intel_macos():
            raise InputError(INTEL_MACOS_MESSAGE)
        if slicer.packaging.pip_check("torch"):
            raise InputError(
                _(
                    "This needs {requirement}, and Slicer has an older PyTorch. Other extensions "
                    "may depend on that build, so it was not replaced. Update it in the PyTorch "
                    "Utils module, or with pip."
                ).format(requirement=requirement)
            )


def _format_constraints() -> str:
    """Return a pip constraints file that pins each of `_PINNED_PACKAGES` that is installed."""
    distributions = importlib.metadata.distributions()
    names = {canonicalize_name(entry.metadata.get("Name", "")) for entry in distributions}
    return "".join(
        f"{name}=={importlib.metadata.version(name)}\n" for name in sorted(names & _PINNED_PACKAGES)
    )
