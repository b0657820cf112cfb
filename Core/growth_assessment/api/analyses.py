"""The API's functions that read and analyze one image or series, in memory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from growth_assessment.api.arguments import (
    StrPath,
    check_calibration,
    create_film_input,
    create_scan_input,
    list_paths,
)
from growth_assessment.api.results import (
    CanineResult,
    CvmResult,
    GrowthResult,
    LandmarkResult,
    SutureResult,
    create_canine_result,
    create_cvm_result,
    create_growth_result,
    create_landmark_result,
    create_suture_result,
)
from growth_assessment.core.errors import InputError
from growth_assessment.core.film import Film
from growth_assessment.core.scan import Scan
from growth_assessment.features.canine.spec import parse_ras_point
from growth_assessment.io import scan_files
from growth_assessment.io.tables import Row
from growth_assessment.registry import load_batch_adapter
from growth_assessment.workflows import single_case
from growth_assessment.workflows.film_derivation import DeriveFilmRequest


def read_film(
    path: StrPath, *, mm_per_pixel: float | None = None, enlargement: float | None = None
) -> Film:
    """Read a lateral cephalogram.

    Args:
        path: An image file, a DICOM file, or a zip archive with one DICOM image.
        mm_per_pixel: The pixel size, in place of the DICOM header's.
        enlargement: The radiographic enlargement, such as 1.08.

    Returns:
        The intensities in square pixels, with their calibration and no patient detail.

    Raises:
        InputError: The file is not a readable film, or a value is out of range.

    Example:
        >>> film = read_film("film.jpg", mm_per_pixel=0.2)
        >>> film.pixels.ndim, film.calibration.mm_per_pixel
        (2, 0.2)
    """
    return create_film_input(path, mm_per_pixel, enlargement).read_film()


def read_scan(path: StrPath, *, series: str | None = None) -> Scan:
    """Read a CBCT scan.

    Args:
        path: A NIfTI, NRRD, MetaImage or multi-frame DICOM file, a DICOM directory or its zip.
        series: The series number, if a DICOM export has several scans.

    Returns:
        The voxels, indexed [k, j, i], with their IJK-to-RAS matrix and no patient detail.

    Raises:
        InputError: The input is not one readable 3D scan.

    Example:
        >>> read_scan("scan.nrrd").spacing_mm.round(2).tolist()
        [0.4, 0.4, 0.4]
    """
    return scan_files.read_scan(Path(path), series)


def derive_film(scan: Scan | StrPath) -> Film:
    """Derive a lateral cephalogram from a whole-face CBCT scan.

    Args:
        scan: A scan, or a path that `read_scan` accepts.

    Returns:
        The parallel projection at life size. `slab` is the midsagittal slab on the same pixels,
        and `calibration.derivation` has their position in the scan.

    Raises:
        InputError: The scan shows no upper jaw, or its field of view is too small.
    """
    return single_case.run_request(DeriveFilmRequest(create_scan_input(scan)))


def detect_landmarks(
    film: Film | Scan | StrPath,
    *,
    mm_per_pixel: float | None = None,
    enlargement: float | None = None,
    age_years: float | None = None,
    sex: str | None = None,
    convention: str | None = None,
    detector: str | None = None,
    ruler: str | None = None,
    models: Sequence[StrPath] = (),
) -> LandmarkResult:
    """Detect the landmarks of a lateral cephalogram, and compute its measurements.

    Args:
        film: A film, a scan to derive a film from, or the path of either.
        mm_per_pixel: The pixel size, in place of the film's. Lengths need one or the other.
        enlargement: The radiographic enlargement, such as 1.08.
        age_years: The patient's age, which selects the norms.
        sex: "female" or "male", which selects the norms.
        convention: The landmark definitions: "aariz" (the default) or "isbi2015".
        detector: "network" (the default) or "templates".
        ruler: "propose" (the default) only reports the scale of the film's ruler. "accept" also
            calibrates the film by it, unless `mm_per_pixel` is provided.
        models: Model directories to use in place of the shipped ones.

    Returns:
        The landmarks, the measurements and their review flags.

    Example:
        >>> result = detect_landmarks("film.jpg", mm_per_pixel=0.2, age_years=12, sex="female")
        >>> len(result.tracing.points)
        33
    """
    film_input = create_film_input(film, mm_per_pixel, enlargement, age_years, sex)
    options = {"convention": convention, "detector": detector, "ruler": ruler}
    arguments = single_case.resolve_arguments("landmarks", list_paths(models), options)
    return single_case.run_case("landmarks", film_input, arguments, create_landmark_result)


def classify_cvm_stage(
    film: Film | Scan | StrPath, *, method: str | None = None, models: Sequence[StrPath] = ()
) -> CvmResult:
    """Classify the cervical vertebral maturation stage of a lateral cephalogram.

    Args:
        film: A film, a scan that shows C2 to C4, or the path of either. It needs no calibration.
        method: The classifier of the vertebral points: "shape" (the default), "gaussian",
            "kernel" or "discretised".
        models: Model directories to use in place of the shipped ones.

    Returns:
        The stage, its probabilities, the pubertal phase and the review flag.

    Example:
        >>> result = classify_cvm_stage("film.jpg")
        >>> round(sum(result.stage_probabilities), 2)
        1.0
    """
    arguments = single_case.resolve_arguments("cvm", list_paths(models), {"method": method})
    return single_case.run_case("cvm", create_film_input(film), arguments, create_cvm_result)


def assess_growth(
    table: StrPath,
    *,
    person: str | None = None,
    mm_per_pixel: float | None = None,
    enlargement: float | None = None,
    models: Sequence[StrPath] = (),
) -> GrowthResult:
    """Find the mandibular growth peak in one person's series of films.

    Args:
        table: A `series.csv` or workbook, with an age and an image or Co-Pog length in each row.
        person: The value of the column `person` to assess, if the table has several.
        mm_per_pixel: The pixel size of films whose row gives none.
        enlargement: The enlargement of films whose row gives none.
        models: Model directories to use in place of the shipped ones.

    Returns:
        The peak. Each film's length, rate and phase are in `content["films"]`.

    Example:
        >>> result = assess_growth("series.csv")
        >>> round(result.peak_age_years), result.is_peak_certain
        (12, True)
    """
    check_calibration(mm_per_pixel, enlargement)
    arguments = replace(
        single_case.resolve_arguments("growth", list_paths(models), {}),
        inputs=[Path(table).absolute()],
        mm_per_pixel=mm_per_pixel,
        enlargement=enlargement,
    )
    series_input = single_case.read_table_input("growth", arguments, person)
    return single_case.run_case("growth", series_input, arguments, create_growth_result)


def segment_canines(
    scan: Scan | StrPath,
    *,
    near: Sequence[Sequence[float]] = (),
    nnunet: StrPath | None = None,
    models: Sequence[StrPath] = (),
) -> CanineResult:
    """Segment and measure the maxillary canines in a CBCT scan.

    Args:
        scan: A scan, or a path that `read_scan` accepts.
        near: Points on canines that were missed, each as (R, A, S) in millimetres.
        nnunet: An nnU-Net v2 model directory to segment with, in place of the shipped network.
        models: Model directories to use in place of the shipped ones.

    Returns:
        Each canine's measurements and review flag, and the label map.

    Example:
        >>> result = segment_canines("scan.nrrd")
        >>> result.canines[23]["position"], result.canines[23]["review"]
        ('palatal', True)
    """
    options = {"near": [_parse_near_point(point) for point in near], "nnunet": nnunet}
    arguments = single_case.resolve_arguments("canine", list_paths(models), options)
    return single_case.run_case("canine", create_scan_input(scan), arguments, create_canine_result)


def assess_suture(scan: Scan | StrPath, *, models: Sequence[StrPath] = ()) -> SutureResult:
    """Locate the midpalatal suture in a CBCT scan, and measure its texture and density.

    Args:
        scan: A scan, or a path that `read_scan` accepts.
        models: Model directories to use in place of the shipped ones. With a trained suture
            classifier among them, its prediction is in `content["opinion"]`.

    Returns:
        The texture features, the density ratio and the review flag.

    Example:
        >>> result = assess_suture("scan.nrrd")
        >>> 0 < result.texture["homogeneity"] < 1
        True
    """
    arguments = single_case.resolve_arguments("suture", list_paths(models), {})
    suture_input = load_batch_adapter("suture").parse_scan_input(create_scan_input(scan), Row({}))
    return single_case.run_case("suture", suture_input, arguments, create_suture_result)


def stop_worker() -> None:
    """Stop the worker process to free its memory. The next analysis starts a new one."""
    single_case.stop_worker()


def _parse_near_point(point: Sequence[float]) -> list[float]:
    try:
        return parse_ras_point(",".join(map(str, point)))
    except (InputError, TypeError):
        raise InputError(f"Each point of near must be three finite numbers, not {point}.") from None
