"""The base class of the film modules' Logic classes, and the sample film."""

from pathlib import Path

import slicer

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.film import Film
from growth_assessment.core.geometry import Array
from growth_assessment.core.patient import Patient
from growth_assessment.datasets.case_inputs import ScanInput
from growth_assessment.datasets.mean_head import MEAN_FILM, MEAN_FILM_MM_PER_PIXEL
from growth_assessment.gui.logic import Logic
from growth_assessment.io.film import read_film
from growth_assessment.io.patient_digest import read_patient_digests
from growth_assessment.mrml.film_node import FilmNode, add_film
from growth_assessment.mrml.nodes import get_json_attribute
from growth_assessment.mrml.patient_identity import link_source_scan, set_patient_digests
from growth_assessment.mrml.scan_node import ScanNode
from growth_assessment.workflows.film_derivation import DeriveFilmRequest


class FilmLogic(Logic):
    """The logic of a module whose input is a cephalogram."""

    def load_film(self, path: Path) -> FilmNode:
        """Add the film at `path` to the scene."""
        film = read_film(path)
        film_node = add_film(slicer.mrmlScene, film, path.stem, film.calibration.mm_per_pixel)
        set_patient_digests(film_node.node, read_patient_digests(path))
        return film_node

    def derive_film(self, scan: ScanNode) -> FilmNode:
        """Derive a lateral cephalogram from `scan`, and add it to the scene."""
        return self.add_derived_film(scan, self.worker.run(self.create_derive_request(scan)))

    def create_derive_request(self, scan: ScanNode) -> DeriveFilmRequest:
        """Return the request that derives a film from `scan`, as it is displayed."""
        return DeriveFilmRequest(ScanInput(scan.get_scan()))

    def add_derived_film(self, scan: ScanNode, film: Film) -> FilmNode:
        """Add `film` to the scene, as an image of the patient of `scan`."""
        name = f"{scan.node.GetName()} film"
        film_node = add_film(slicer.mrmlScene, film, name, film.calibration.mm_per_pixel)
        film_node.patient = Patient.from_json(get_json_attribute(scan.node, "Patient") or {})
        link_source_scan(film_node.node, scan.node)
        return film_node

    def get_model_input(self, film: FilmNode) -> Array:
        """Return the film's pixels. Raise InputError if a blind rater is labelling it."""
        film.check_not_blind()
        return film.get_pixels()


def load_sample_film() -> FilmNode:
    """Add the mean cephalogram to the scene."""
    film = Film(read_film(MEAN_FILM).pixels, Calibration(MEAN_FILM_MM_PER_PIXEL, "typed", 1.0))
    return add_film(slicer.mrmlScene, film, "Mean cephalogram", MEAN_FILM_MM_PER_PIXEL)
