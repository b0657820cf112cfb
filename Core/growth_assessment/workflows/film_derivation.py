"""The step that gives a film job a film when its input is a scan. It runs in the worker."""

from dataclasses import dataclass, replace

from growth_assessment import registry
from growth_assessment.core.film import Film
from growth_assessment.core.requests import Request
from growth_assessment.core.shared_results import share_result
from growth_assessment.datasets.case_inputs import FilmInput, ScanInput


@dataclass(frozen=True)
class DeriveFilmRequest(Request[Film]):
    """Derives a lateral cephalogram from `scan`."""

    scan: ScanInput

    def execute(self) -> Film:
        """Return the film."""
        return registry.load_film_deriver()(self.scan.read_scan())


@share_result
def resolve_film_input(case_input: object) -> object:
    """Replace the scan of a `FilmInput` by its derived film. Return any other input unchanged."""
    if isinstance(case_input, FilmInput) and isinstance(case_input.image, ScanInput):
        return replace(case_input, image=DeriveFilmRequest(case_input.image).execute())
    return case_input
