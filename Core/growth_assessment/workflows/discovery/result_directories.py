"""Recognition of earlier results among the inputs of a batch."""

from contextlib import suppress
from pathlib import Path

from growth_assessment.io.files import read_json
from growth_assessment.workflows.batch.case_directory import RECORD_FILE_NAME

_RESULT_HEADER_KEYS = {"format_version", "job", "case"}


def find_result_files(directory: Path) -> set[Path]:
    """Return the entries of `directory` that belong to a case's result, or an empty set."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        names = [RECORD_FILE_NAME, *read_json(directory / RECORD_FILE_NAME)["files"]]
        entries = {directory / name.partition("/")[0] for name in names}
        return entries | set(directory.glob("previous*/"))
    # A copy may have lost the hidden record, so that only result.json identifies the directory.
    with suppress(OSError, ValueError, TypeError):
        if set(read_json(directory / "result.json")) >= _RESULT_HEADER_KEYS:
            return set(directory.iterdir())
    return set()
