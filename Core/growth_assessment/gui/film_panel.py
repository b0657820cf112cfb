"""The base class of the film modules' Widget classes."""

from PIL.Image import Image
from slicer.i18n import tr as _

from growth_assessment.core.geometry import Point
from growth_assessment.gui import forms, packages, views
from growth_assessment.gui.calibration_form import CalibrationForm
from growth_assessment.gui.film_logic import load_sample_film
from growth_assessment.gui.logic import Logic
from growth_assessment.gui.panel import Panel
from growth_assessment.gui.point_review import PointReview
from growth_assessment.gui.scan_loading import connect_scan_buttons, load_chosen_series
from growth_assessment.io.film import IMAGE_SUFFIXES
from growth_assessment.mrml.film_node import FilmNode, is_film
from growth_assessment.mrml.image_node import count_slices
from growth_assessment.mrml.nodes import Node
from growth_assessment.mrml.point_list import PointList
from growth_assessment.mrml.scan_node import ScanNode, is_scan
from growth_assessment.workflows.discovery.film_inputs import is_scan_path

_FILM_FILTERS = _("Films ({patterns});;All files (*)").format(
    patterns=" ".join(f"*{suffix}" for suffix in (".dcm", ".zip", *IMAGE_SUFFIXES))
)
_NOT_A_FILM_MESSAGE = _(
    "This volume is not a single film. Add Data stacks numbered files, such as 001.jpg and "
    "002.jpg, into one volume: open the file with Load film instead."
)
_SCAN_MESSAGE = _("This volume is a 3D scan. Derive a film from it first.")
_MIN_CBCT_SLICE_COUNT = 50  # fewer are more probably stacked films


def _is_cbct(node: Node) -> bool:
    return is_scan(node) and count_slices(node) >= _MIN_CBCT_SLICE_COUNT


class FilmPanel(Panel[FilmNode]):
    """A panel with a calibration form and a review of the points of `get_point_list`."""

    kind = FilmNode

    @property
    def film(self) -> FilmNode | None:
        """The selected film, or None."""
        return self.image

    def get_point_list(self, film: FilmNode) -> PointList:
        """Return the point list that this module edits on `film`."""
        raise NotImplementedError

    def read_face_points(self, film: FilmNode) -> dict[str, Point]:
        """Return the placed facial landmarks of `film`."""
        raise NotImplementedError

    def render_definition_image(self, name: str) -> Image | None:
        """Return an illustration of the landmark `name` for the review form, if there is one."""
        raise NotImplementedError

    def set_up_panel(self, logic: Logic) -> None:
        """Add the calibration, review and film input forms to the common panel."""
        Panel.set_up_panel(self, logic)
        picker, ui = self.picker, self.ui
        self.advanced = forms.load_form("Advanced.ui", ui.advancedSection.layout())
        self.review = PointReview(
            ui.reviewFrame, self.schedule_refresh, self.show_in_view, self.render_definition_image
        )
        self.calibration = CalibrationForm(ui.calibrationSection.layout(), self.schedule_refresh)
        forms.connect_click(picker.loadButton, self._load_film)
        connect_scan_buttons(picker.scanButton, picker.dicomButton, self._derive_from_scan)
        forms.connect_click(picker.deriveButton, self._derive_film)
        forms.connect_click(picker.sampleButton, lambda: self.select_image(load_sample_film()))
        forms.connect_click(ui.reviewButton, lambda: self.run_on_image(self._review_flagged_points))
        forms.connect_click(ui.byHandButton, lambda: self.run_on_image(self._review_all_points))
        self.add_export(
            ui.pointsButton,
            ".mrk.json",
            lambda film, path: self.get_point_list(film).save_markups(path),
        )
        forms.connect_click(
            self.advanced.adoptButton, lambda: self.run_on_image(self._import_points)
        )

    def get_volume_error(self, node: Node) -> str | None:
        """Return an error message if `node` is not a single film."""
        if is_film(node):
            return None
        return str(_SCAN_MESSAGE if _is_cbct(node) else _NOT_A_FILM_MESSAGE)

    def show_in_view(self, film: FilmNode) -> None:
        """Display `film` in the Red slice view."""
        views.show_film(film)

    def stop_tools(self) -> None:
        """End the point review."""
        self.review.stop_review()

    def list_flagged(self, film: FilmNode) -> list[str]:
        """Return the names of the points that are flagged for review."""
        return self.get_point_list(film).read_tracing().flagged_names

    def get_review_order(self, film: FilmNode) -> list[str]:
        """Return the names of the flagged points, in the order in which they are reviewed."""
        return self.list_flagged(film)

    def accept_displayed_result(self, film: FilmNode) -> None:
        """Accept all placed points that are not flagged."""
        self.get_point_list(film).accept_unflagged()

    def update_all_widgets(self, film: FilmNode | None) -> None:
        """Update the calibration form, the module's widgets and the review form."""
        ui = self.ui
        flagged_names = self.list_flagged(film) if film else []
        self.advanced.adoptButton.enabled = not self.is_blind
        ui.byHandButton.enabled = film is not None
        ui.reviewButton.enabled = bool(flagged_names)
        if flagged_names:
            ui.reviewButton.text = _("Review {count} flagged").format(count=len(flagged_names))
        else:
            ui.reviewButton.text = _("Nothing to review")
        node = self.picker.selector.currentNode()
        self.picker.deriveButton.visible = bool(node and _is_cbct(node))
        self.picker.deriveButton.enabled = not self.runner.is_running
        self.calibration.update_widgets(film, self.read_face_points(film) if film else {})
        self.update_widgets(film)
        self.review.update_widgets()  # last: Slicer sends clicks to the newest markups node

    def get_all_watched_nodes(self, film: FilmNode) -> list[Node | None]:
        """Return the point list, the ruler and the module's watched nodes."""
        return [
            self.get_point_list(film).node,
            self.calibration.ruler,
            *self.get_watched_nodes(film),
        ]

    def _review_flagged_points(self, film: FilmNode) -> None:
        self.review.start_review(self.get_point_list(film), self.get_review_order(film))

    def _review_all_points(self, film: FilmNode) -> None:
        points = self.get_point_list(film)
        points.define_landmarks(self.logic.custom_landmarks)
        self.review.start_review(points, list(points.read_tracing().landmarks))

    def _load_film(self) -> None:
        path = forms.ask_open_path(_("Load a film"), _FILM_FILTERS)
        if path is None:
            return
        if not is_scan_path(path):
            self.select_image(self.logic.load_film(path))
        elif scan := load_chosen_series(path):
            self._derive_from_scan(scan)

    def _derive_from_scan(self, scan: ScanNode) -> None:
        self.picker.selector.setCurrentNode(scan.node)
        self._derive_film()

    def _derive_film(self) -> None:
        scan = ScanNode(self.picker.selector.currentNode())
        if packages.ensure_network_packages():
            self.runner.start_job(
                self.logic.create_derive_request(scan),
                lambda film: self.select_image(self.logic.add_derived_film(scan, film)),
            )

    def _import_points(self, film: FilmNode) -> None:
        if node := self.advanced.pointsSelector.currentNode():
            self.get_point_list(film).import_points(node)
