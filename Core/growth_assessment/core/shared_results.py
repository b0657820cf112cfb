"""Sharing of expensive intermediate results among the jobs that run on one image."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

# Each value holds the arguments too, so that their IDs in the key are not reused.
_results: ContextVar[dict[object, tuple[object, Any]] | None] = ContextVar("results", default=None)


@contextmanager
def share_results() -> Iterator[None]:
    """Cache the results of the functions marked with `share_result`, until the block ends."""
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)


def share_result[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Inside `share_results`, run `function` once for the same argument objects."""

    @wraps(function)
    def call_once(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        results = _results.get()
        if results is None:
            return function(*args, **kwargs)
        key = function, *map(id, args), *((name, id(value)) for name, value in kwargs.items())
        if key not in results:
            results[key] = (args, kwargs), function(*args, **kwargs)
        result: Result = results[key][1]
        return result

    return call_once
