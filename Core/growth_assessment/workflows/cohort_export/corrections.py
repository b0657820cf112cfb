"""Reading the scene that a user saved in a case directory, in the form of `result.json`."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from growth_assessment.core.errors import InputError
from growth_assessment.io.files import read_json, write_json
from growth_assessment.workflows.batch.case_directory import SCENE_FILE_NAME, CaseDirectory
from growth_assessment.workflows.batch.planning import compute_digest, compute_program_digest

type Results = list[tuple[str, dict[str, Any]]]  # each with its job


def read_corrected_results(
    case_directory: Path, job: str | None, cache_directory: Path, carried_keys: Collection[str] = ()
) -> Results:
    """Return the results of the case's saved scene; none if no user has saved it.

    A result has its image's `case` and `key`, and an `error` if it cannot be computed. They
    are cached, since a scan's scene takes seconds to measure, and `assess` reads every case.

    Args:
        case_directory: The directory of a job's case, or of a patient of `assess`.
        job: The only job to read; None for all.
        cache_directory: The directory of the cache.
        carried_keys: The images that `assess` took from an earlier corrected scene. Their results
            are returned even if no user has saved this scene, and then have `is_carried`.

    Raises:
        InputError: The scene is damaged or ambiguous, or only another file was edited.
    """
    file_stamps = [
        (path.name, path.stat().st_size, path.stat().st_mtime_ns)
        for path in sorted(case_directory.iterdir())
    ]
    cache_key = compute_digest(compute_program_digest(), file_stamps)
    cache_path = cache_directory / f"{compute_digest(str(case_directory.resolve()))[:16]}.json"
    with suppress(OSError, ValueError, KeyError):
        return [(name, result) for name, result in read_json(cache_path)[cache_key]]
    scene_path = CaseDirectory(case_directory).find_corrected_scene()
    results = _read_scene(scene_path, job) if scene_path else []
    if carried_keys and not scene_path and (path := case_directory / SCENE_FILE_NAME).exists():
        results = [
            (name, result | {"is_carried": True})
            for name, result in _read_scene(path, job)
            if result["key"] in carried_keys
        ]
    write_json(cache_path, {cache_key: results})
    return results


def _read_scene(path: Path, case_job: str | None) -> Results:
    from growth_assessment.mrml.bundles import create_private_scene, open_scene
    from growth_assessment.mrml.patient_identity import get_image_key
    from growth_assessment.workflows.patient_report.sources import list_sources

    with create_private_scene() as scene:
        open_scene(scene, path)
        sources = [source for source in list_sources(scene) if case_job in (None, *source.adapters)]
        if not sources:
            raise InputError("Its saved scene holds no result.")
        is_one_patient = all(source.is_linked_to(sources[0].node) for source in sources)
        if not is_one_patient or (case_job and len(sources) > 1):
            raise InputError("Its saved scene also holds results of other images. Remove those.")
        results = []
        for source in sources:
            header: dict[str, Any] = {"case": source.name, "patient": source.patient.to_json()}
            header["key"] = get_image_key(source.node)
            for job in [case_job] if case_job else source.adapters:
                try:
                    content = source.adapters[job].serialize_result(source.node)
                except InputError as error:
                    content = {"error": str(error)}
                results.append((job, content | header))
        return results
