"""The real films of the data sets, by the machine that took them."""

from collections import defaultdict
from pathlib import Path

from growth_assessment.datasets.cohort import Case, read_cohort


def group_films_by_machine(data_directory: Path) -> dict[str, list[Case]]:
    """Return the cases that have a film, by `device`, or else by data set."""
    machines = defaultdict(list)
    for name in ("aariz", "isbi2015"):
        for case in read_cohort(data_directory / name / "cases.csv").cases:
            if case.file:
                machines[case.row.get_text("device") or name].append(case)
    return machines
