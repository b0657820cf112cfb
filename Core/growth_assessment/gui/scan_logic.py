"""The base class of the scan modules' Logic classes, and the sample scan."""

from contextlib import closing
from functools import partial
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from growth_assessment.core.scan import Scan
from growth_assessment.gui import packages, views
from growth_assessment.gui.background import run_with_busy_dialog
from growth_assessment.gui.logic import Logic
from growth_assessment.io.patient_digest import read_patient_digests
from growth_assessment.io.scan_files import read_scan
from growth_assessment.mrml.nodes import Node
from growth_assessment.mrml.patient_identity import set_patient_digests
from growth_assessment.mrml.scan_node import ScanNode, add_scan
from growth_assessment.simulation.requests import WriteSampleScanRequest
from growth_assessment.worker.process import Worker

SAMPLE_NAME = "Simulated CBCT"
_SAMPLE_FILE = "sample.nrrd"


class ScanLogic(Logic):
    """The logic of a module whose input is a CBCT scan."""

    def load_scan(self, path: Path, series: str | None = None) -> ScanNode:
        """Add the scan at `path`, a file or a DICOM directory, to the scene."""
        return load_scan(path, series)

    def get_model_input(self, scan: ScanNode) -> Scan:
        """Return the scan as displayed. Raise InputError if a blind rater is labelling it."""
        scan.check_not_blind()
        return scan.get_scan()


def load_scan(path: Path, series: str | None = None) -> ScanNode:
    """Add the scan at `path`, a file or a DICOM directory, to the scene."""
    name = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    scan, digests = run_with_busy_dialog(
        _("Loading the scan..."),
        lambda: (read_scan(path, series), read_patient_digests(path, series)),
    )
    scan_node = add_scan(slicer.mrmlScene, scan, name)
    set_patient_digests(scan_node.node, digests)
    return scan_node


def create_sample_request(worker: Worker) -> WriteSampleScanRequest:
    """Return the request that writes the sample scan into the worker's directory."""
    return WriteSampleScanRequest(worker.directory / _SAMPLE_FILE)


def add_sample_scan(path: Path) -> ScanNode:
    """Add the sample scan at `path` to the scene."""
    scan = run_with_busy_dialog(_("Loading the scan..."), partial(read_scan, path))
    return add_scan(slicer.mrmlScene, scan, SAMPLE_NAME)


def load_sample_scan() -> Node | None:
    """Simulate and display the sample scan, for the Sample Data module. This call blocks.

    Return None if the user declines to install the packages.
    """
    if not packages.ensure_network_packages(packages.SCAN_NETWORKS):
        return None
    with closing(Worker()) as worker:
        scan = add_sample_scan(worker.run(create_sample_request(worker)))
    views.show_scan(scan)
    return scan.node
