"""The worker requests of the CVM panel."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.film import Film
from growth_assessment.core.geometry import Array
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.core.requests import Request
from growth_assessment.core.tracing import Tracing
from growth_assessment.features.cvm.image_prediction import ImagePrediction
from growth_assessment.features.cvm.neck_crop import NeckCrop
from growth_assessment.features.cvm.result import StagedNeck


@dataclass(frozen=True)
class LoadNeckAnalyzerRequest(Request[None]):
    """Loads the networks, so that the first staging is fast."""

    models: Sequence[str]

    def execute(self) -> None:
        from growth_assessment.features.cvm.inference.loaders import load_neck_analyzer

        load_neck_analyzer(self.models)


@dataclass(frozen=True)
class NeckAnalysis:
    """A staged neck, and the name of the model that traced its facial landmarks."""

    neck: StagedNeck
    landmarks_model: str


@dataclass(frozen=True, eq=False)
class AnalyzeNeckRequest(Request[NeckAnalysis]):
    """Detects the vertebrae in `pixels`, and classifies the neck crop.

    Attributes:
        face_tracing: Existing facial landmarks, which are reused if there are enough.
        previous_vertebrae: Existing vertebra points, whose user edits are preserved.
        crop: A user-edited crop, or None to derive it from the points.
        calibration: The film's calibration, which has a derived film's field of view.
        slab: The midsagittal slab of a derived film.
    """

    pixels: Array
    models: Sequence[str]
    face_tracing: Tracing = field(default_factory=Tracing)
    previous_vertebrae: Tracing = field(default_factory=Tracing)
    crop: NeckCrop | None = None
    calibration: Calibration = field(default_factory=Calibration)
    slab: Array | None = None

    def execute(self) -> NeckAnalysis:
        from growth_assessment.features.cvm.inference.film_analysis import analyze_film_neck
        from growth_assessment.features.cvm.inference.loaders import load_neck_analyzer

        analyzer = load_neck_analyzer(self.models)
        film = Film(self.pixels, self.calibration, slab=self.slab)
        neck = analyze_film_neck(
            analyzer, film, self.face_tracing, self.previous_vertebrae, self.crop
        )
        return NeckAnalysis(neck, analyzer.landmarks.name)


@dataclass(frozen=True, eq=False)
class ClassifyCropRequest(Request[ImagePrediction]):
    """Classifies the stage of one neck crop of `pixels`, or of `slab` if it is given."""

    pixels: Array
    models: Sequence[str]
    crop: NeckCrop
    slab: Array | None = None

    def execute(self) -> ImagePrediction:
        from growth_assessment.features.cvm.inference.loaders import load_neck_analyzer

        analyzer = load_neck_analyzer(self.models)
        if self.slab is None:
            pyramid = analyzer.landmarks.locate_head(self.pixels).film
        else:
            pyramid = ImagePyramid.from_film(self.slab)
        return analyzer.image.predict_stage(pyramid, self.crop)
