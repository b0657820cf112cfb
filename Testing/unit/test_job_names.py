"""Shared code selects no behavior by a job's name, and names no feature's module."""

import ast
from pathlib import Path

import pytest

import growth_assessment
from growth_assessment.registry import JOB_NAMES

PACKAGE = Path(growth_assessment.__file__).parent
# A model task or the stem of a table's file name may be spelled like a job.
MODEL_AND_TABLE_FUNCTIONS = {"open_model", "find_sibling_table"}
SERIALIZERS = {"to_json", "from_json"}


def list_ancestors(node, parents):
    ancestors = []
    while node := parents.get(node):
        ancestors.append(node)
    return ancestors


def is_model_task_or_table_name(ancestors):
    call = ancestors[0]
    return isinstance(call, ast.Call) and ast.unparse(call.func) in MODEL_AND_TABLE_FUNCTIONS


def is_stored_key(node, ancestors):
    parent = ancestors[0]
    is_key = isinstance(parent, ast.Subscript) or node in getattr(parent, "keys", ())
    functions = {item.name for item in ancestors if isinstance(item, ast.FunctionDef)}
    return is_key and bool(functions & SERIALIZERS)


def is_tooth_name(ancestors):
    """Return whether the string is in a tuple of tooth classes."""
    parent = ancestors[0]
    values = [getattr(element, "value", None) for element in getattr(parent, "elts", ())]
    return "lateral incisor" in values


def find_job_name_lines(source, allow_job_argument=False):
    """Return the line of each string that is a job's name or the path of a feature's module.

    `allow_job_argument` permits a name as a call's argument, where it selects no branch.
    """
    tree = ast.parse(source)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    lines = []
    for node in ast.walk(tree):
        if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
            continue
        ancestors = list_ancestors(node, parents)
        if node.value.startswith(("growth_assessment.features", "features.")) or (
            node.value in JOB_NAMES
            and not (
                is_model_task_or_table_name(ancestors)
                or is_stored_key(node, ancestors)
                or is_tooth_name(ancestors)
                or (allow_job_argument and isinstance(ancestors[0], ast.Call))
            )
        ):
            lines.append(node.lineno)
    return sorted(set(lines))


@pytest.mark.parametrize(
    "source",
    [
        'if job == "canine": pass',
        'is_scan = job in ("canine", "suture")',
        'match job:\n    case "cvm": pass',
        'WRITERS = {"growth": write_growth}',
        'spec = get_job_spec("landmarks")',
        'value = result["suture"]',
        'def to_json(job): return 1 if job == "cvm" else 2',
        'open_model("shape" if job == "cvm" else job)',
        'import_module(f"growth_assessment.features.{job}.evaluation")',
    ],
)
def test_a_job_name_is_detected(source):
    assert find_job_name_lines(source)


@pytest.mark.parametrize(
    "source",
    [
        'open_model("landmarks", models)',
        'find_sibling_table(table, "landmarks")',
        'path = directory / "landmarks.csv"',
        'def from_json(stored): return stored["landmarks"]',
    ],
)
def test_a_model_task_table_name_or_stored_key_is_not_a_job_name(source):
    assert not find_job_name_lines(source)


def test_shared_code_contains_no_job_name():
    paths = [
        path
        for path in sorted(PACKAGE.rglob("*.py"))
        if path.relative_to(PACKAGE).parts[0] not in ("features", "registry.py")
    ]
    assert PACKAGE / "workflows" / "batch" / "runner.py" in paths
    occurrences = [
        f"{path.relative_to(PACKAGE)}:{line}"
        for path in paths
        # The public API has one function for each job, which passes on that job's name.
        for line in find_job_name_lines(path.read_text("utf-8"), path.parent == PACKAGE / "api")
    ]
    assert not occurrences, " ".join(occurrences)
