"""Executes a request, and converts its outcome to a reply that the parent can unpickle."""

import pickle
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from growth_assessment.core.errors import InputError, WorkerError, WrongImageError
from growth_assessment.core.requests import Request
from growth_assessment.io.error_log import log_exception, report_unexpected_error
from growth_assessment.worker.extras import describe_missing_extra

# The messages with which torch and ONNX Runtime report a failed allocation.
_ALLOCATION_FAILURE = re.compile("not enough memory|can't allocate memory|bad[_ ]alloc")
# In the worker's directory: the stack that `faulthandler` dumps if the process crashes.
CRASH_DUMP_NAME = "crash.txt"


def execute_request[Response](request: Request[Response]) -> Response:
    """Return the response to `request`. Every failure is raised as InputError or WorkerError."""
    try:
        return request.execute()
    except WrongImageError:
        raise
    except InputError as error:
        raise InputError(str(error)) from None  # the parent may be unable to import a subclass
    except Exception as error:
        if instructions := describe_missing_extra(error, request.required_extra):
            raise WorkerError(instructions) from None
        raise _convert_unexpected_error(error, type(request).__qualname__) from None


@dataclass(frozen=True)
class Reply:
    """The outcome of a request: its response, or the error to raise in the parent."""

    response: Any = None
    error: InputError | WorkerError | None = None


def execute_request_file(request_path: Path) -> Reply:
    """Unpickle, delete and execute the request at `request_path`."""
    try:
        with request_path.open("rb") as file:
            request = pickle.load(file)
        request_path.unlink()
        return Reply(response=execute_request(request))
    except (InputError, WorkerError) as error:
        return Reply(error=error)
    except Exception as error:
        return Reply(error=_convert_unexpected_error(error, "Unpickling a request"))


def pickle_reply(reply: Reply) -> bytes:
    """Return the pickle of `reply`, or of an error if its response cannot be pickled."""
    try:
        return pickle.dumps(reply, protocol=5)
    except Exception as error:
        return pickle.dumps(Reply(error=_convert_unexpected_error(error, "Pickling a response")))


def _convert_unexpected_error(error: Exception, operation: str) -> WorkerError:
    if isinstance(error, MemoryError) or _ALLOCATION_FAILURE.search(str(error)):
        return WorkerError(f"Memory ran out. {log_exception(error, operation)}")
    return WorkerError(report_unexpected_error(error, operation))
