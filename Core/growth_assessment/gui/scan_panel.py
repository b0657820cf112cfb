"""The base class of the scan modules' Widget classes."""

from collections.abc import Callable
from importlib import import_module

import numpy as np
from slicer.i18n import tr as _

from growth_assessment.core.errors import InputError
from growth_assessment.core.requests import Request
from growth_assessment.gui import forms, packages, views
from growth_assessment.gui.logic import Logic
from growth_assessment.gui.panel import Panel
from growth_assessment.gui.scan_loading import connect_scan_buttons
from growth_assessment.gui.scan_logic import add_sample_scan, create_sample_request
from growth_assessment.mrml.nodes import Node
from growth_assessment.mrml.scan_node import ScanNode


class ScanPanel(Panel[ScanNode]):
    """A panel that loads and displays CBCT scans."""

    kind = ScanNode

    def set_up_panel(self, logic: Logic) -> None:
        """Connect the scan picker's buttons in the common panel."""
        Panel.set_up_panel(self, logic)
        import_module("SimpleITK")  # a later import would block the GUI at the first result
        picker = self.picker
        connect_scan_buttons(picker.loadButton, picker.dicomButton, self.select_image)
        forms.connect_click(picker.sampleButton, self._simulate_sample)

    def get_volume_error(self, node: Node) -> str | None:
        """Return an error message if `node` is not a usable 3D scan."""
        try:
            ScanNode(node).get_scan()
        except InputError as error:
            return str(error)
        return None

    def show_in_view(self, scan: ScanNode) -> None:
        """Display `scan` in the four-up layout."""
        views.show_scan(scan)

    def run_request[Response](
        self, scan: ScanNode, request: Request[Response], on_success: Callable[[Response], object]
    ) -> None:
        """Start a request whose response is in the scan's current world coordinates."""
        submitted_ijk_to_ras = scan.get_scan().ijk_to_ras

        def handle_response(response: Response) -> None:
            if not np.allclose(scan.get_scan().ijk_to_ras, submitted_ijk_to_ras):
                raise InputError(_("The scan was moved during the run. Run it again."))
            on_success(response)

        self.runner.start_job(request, handle_response)

    def _simulate_sample(self) -> None:
        worker = self.logic.worker
        if packages.ensure_network_packages(packages.SCAN_NETWORKS):
            self.runner.start_job(
                create_sample_request(worker), lambda path: self.select_image(add_sample_scan(path))
            )
