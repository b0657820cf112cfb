"""The Python API, for scripts, notebooks and Slicer's console.

Each analysis runs the command line's pipeline on one case and returns the result in memory. The
networks run in a worker process, which starts on the first call and keeps its models loaded.

Every analysis raises `InputError` where the command line reports a failed case or an invalid
option, and `WorkerError` for any other failure.

Example:
    >>> from growth_assessment import api
    >>> result = api.detect_landmarks("film.jpg", mm_per_pixel=0.2)
    >>> round(result.measurements["SNA"])
    82
"""

from growth_assessment.api.analyses import (
    assess_growth,
    assess_suture,
    classify_cvm_stage,
    derive_film,
    detect_landmarks,
    read_film,
    read_scan,
    segment_canines,
    stop_worker,
)
from growth_assessment.api.patients import (
    assess_patient,
    export_cohort_table,
    read_logo,
    write_patient_report,
)
from growth_assessment.api.results import (
    CanineResult,
    CvmResult,
    GrowthResult,
    LandmarkResult,
    PatientResult,
    Result,
    SutureResult,
)
from growth_assessment.core.calibration import Calibration
from growth_assessment.core.errors import InputError, WorkerError
from growth_assessment.core.film import Film
from growth_assessment.core.letterhead import Letterhead
from growth_assessment.core.scan import Scan
from growth_assessment.core.tracing import Tracing
from growth_assessment.workflows.cohort_export.table import CohortTable

__all__ = [
    "Calibration",
    "CanineResult",
    "CohortTable",
    "CvmResult",
    "Film",
    "GrowthResult",
    "InputError",
    "LandmarkResult",
    "Letterhead",
    "PatientResult",
    "Result",
    "Scan",
    "SutureResult",
    "Tracing",
    "WorkerError",
    "assess_growth",
    "assess_patient",
    "assess_suture",
    "classify_cvm_stage",
    "derive_film",
    "detect_landmarks",
    "export_cohort_table",
    "read_film",
    "read_logo",
    "read_scan",
    "segment_canines",
    "stop_worker",
    "write_patient_report",
]
