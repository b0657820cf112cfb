"""The logic of the CVMStaging module."""

from collections.abc import Sequence
from pathlib import Path

from growth_assessment.core.exports import Export
from growth_assessment.features.cvm.image_prediction import ImagePrediction
from growth_assessment.features.cvm.neck_crop import NeckCrop
from growth_assessment.features.cvm.outputs import OUTPUT_WRITERS, StagedImage
from growth_assessment.features.cvm.requests import (
    AnalyzeNeckRequest,
    ClassifyCropRequest,
    LoadNeckAnalyzerRequest,
    NeckAnalysis,
)
from growth_assessment.features.cvm.result import Maturity
from growth_assessment.features.cvm.scene.nodes import CvmNodes
from growth_assessment.features.cvm.stored_model import serialize_custom_model
from growth_assessment.features.growth.scene.nodes import build_series
from growth_assessment.features.growth.series import Series
from growth_assessment.features.landmarks.requests import TraceFilmRequest
from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.gui.film_logic import FilmLogic
from growth_assessment.io.model_directory import Model, open_model
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.reporting.case_outputs import create_overlay_export, create_report_export


class CVMStagingLogic(FilmLogic):
    """Stages a film of the scene, and builds a growth series from several.

    Example:
        logic = CVMStagingLogic()
        maturity = logic.stage(logic.load_film(Path("film.dcm")))
        maturity.stage, maturity.phase, maturity.warnings
    """

    job = "cvm"

    _shape_model: tuple[list[str], Model] | None = None

    def stage(self, film: FilmNode) -> Maturity:
        """Analyze the neck of `film`, preserving user edits, and return its maturity."""
        self.apply_neck(film, self.worker.run(self.create_neck_request(film)))
        return self.read_maturity(film)

    def read_maturity(self, film: FilmNode) -> Maturity:
        """Return the maturity for the current points, without running a network."""
        return CvmNodes(film).read_maturity(self._open_shape_model())

    def _open_shape_model(self) -> Model:
        if self._shape_model is None or self._shape_model[0] != self.models:
            self._shape_model = self.models, open_model("shape", self.models)
        return self._shape_model[1]

    def create_warm_up_request(self) -> LoadNeckAnalyzerRequest:
        return LoadNeckAnalyzerRequest(self.models)

    def create_trace_request(self, film: FilmNode) -> TraceFilmRequest:
        """Return the request that traces the facial landmarks of `film`."""
        return TraceFilmRequest(self.get_model_input(film), self.models)

    def create_neck_request(self, film: FilmNode) -> AnalyzeNeckRequest:
        """Return the request that analyzes the neck, with the film's current points and crop."""
        nodes = CvmNodes(film)
        return AnalyzeNeckRequest(
            pixels=self.get_model_input(film),
            models=self.models,
            face_tracing=CephNodes(film).points.read_tracing(),
            previous_vertebrae=nodes.points.read_tracing(),
            crop=nodes.read_crop() if nodes.is_crop_edited else None,
            calibration=film.calibration,
            slab=film.get_slab(),
        )

    def apply_neck(self, film: FilmNode, analysis: NeckAnalysis) -> None:
        """Write `analysis` to the scene, preserving edits made before or during the request."""
        neck = analysis.neck
        face_nodes = CephNodes(film)
        face_tracing = neck.extract_face_tracing(analysis.landmarks_model)
        if len(face_tracing.points) > len(face_nodes.points.read_tracing().points):
            face_nodes.apply_tracing(face_tracing)
        nodes = CvmNodes(film)
        if card := serialize_custom_model(self._open_shape_model()):
            nodes.write_model(card)
        nodes.points.write_tracing(neck.vertebrae.merge_user_edits(nodes.points.read_tracing()))
        if nodes.is_crop_edited and neck.image and not nodes.is_crop_at(neck.image.crop):
            return  # the user moved the crop during the request
        nodes.write_image(neck.image, nodes.is_crop_edited)

    def create_classify_request(self, film: FilmNode, crop: NeckCrop) -> ClassifyCropRequest:
        """Return the request that classifies `crop`."""
        return ClassifyCropRequest(self.get_model_input(film), self.models, crop, film.get_slab())

    def apply_prediction(self, film: FilmNode, crop: NeckCrop, prediction: ImagePrediction) -> None:
        """Write the prediction for `crop` to the scene, unless the crop has since moved."""
        if CvmNodes(film).read_crop() == crop:
            CvmNodes(film).write_image(prediction, is_crop_edited=True)

    def build_series(self, films: Sequence[FilmNode]) -> Series:
        """Return the series of traced `films`, which are of one person and have ages."""
        return build_series(films)

    def create_pdf_export(self, film: FilmNode) -> Export:
        """Return the export of the PDF report."""
        name = film.node.GetName()
        return create_report_export(OUTPUT_WRITERS, name, self._read_staged_image(film))

    def create_image_export(self, film: FilmNode) -> Export:
        """Return the export of the overlay image."""
        return create_overlay_export(OUTPUT_WRITERS, self._read_staged_image(film))

    def write_pdf(self, film: FilmNode, path: Path) -> None:
        """Write the PDF report to `path`."""
        self.create_pdf_export(film)(path)

    def write_image(self, film: FilmNode, path: Path) -> None:
        """Write the overlay image to `path`."""
        self.create_image_export(film)(path)

    def _read_staged_image(self, film: FilmNode) -> StagedImage:
        return StagedImage(
            self.read_maturity(film), film.patient, film.get_pixels(), film.get_slab()
        )
