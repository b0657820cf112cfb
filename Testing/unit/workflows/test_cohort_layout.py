"""The cohort table's column names, and the grouping of results into visits."""

import re
from pathlib import Path

from growth_assessment.core.variables import Observation
from growth_assessment.workflows.cohort_export.column_names import create_column_names
from growth_assessment.workflows.cohort_export.visits import (
    AUTOMATIC,
    JobRecord,
    group_by_person,
    group_into_visits,
)


def create_record(job, case, age_years=None, person="", image_key=None):
    keys = frozenset([image_key] if image_key else [])
    observation = Observation({}, age_years)
    return JobRecord(job, case, person, Path(), AUTOMATIC, observation, image_keys=keys)


def list_visit_cases(*records):
    visits = group_into_visits(records)
    return [[f"{record.job}:{record.case}" for record in visit.records] for visit in visits]


def test_column_names_are_valid_and_unique_for_any_text():
    texts = ["U1-NA", "u1 na", "U1_NA_2", "if", "1st.", "=1+1", "下顔面高", "上顔面高", "—", ""]
    texts += ["x" * 80, "x" * 81, "y" * 60, "Y" * 60, "Höhe %", "Pog'", "Pog"]
    names = create_column_names(f"job {text}" for text in texts)
    assert len({name.lower() for name in names}) == len(texts)
    assert all(re.fullmatch(r"job(\w*[A-Za-z0-9])?", name, re.ASCII) for name in names)
    assert max(map(len, names)) == 64
    assert names[:2] == ["job_U1_NA", "job_u1_na_2"]
    assert names[-3:] == ["job_Hohe_pct", "job_Pogp", "job_Pog"]


def test_a_non_latin_name_does_not_depend_on_the_other_columns():
    assert create_column_names(["job 上", "job 下"])[1:] == create_column_names(["job 下"])


def test_images_within_a_tenth_of_a_year_are_one_visit():
    assert list_visit_cases(
        create_record("a", "late", 12.0),
        create_record("a", "early", 10.0),
        create_record("b", "scan", 12.1),
        create_record("c", "scan"),
        create_record("b", "between", 11.0),
    ) == [["a:early"], ["b:between"], ["a:late", "b:scan", "c:scan"]]


def test_an_undated_image_is_not_assigned_to_one_of_several_visits():
    film, scan = create_record("a", "film", 10.0), create_record("b", "scan")
    assert list_visit_cases(scan, film) == [["a:film", "b:scan"]]
    assert list_visit_cases(scan, film, create_record("a", "later", 12.0))[-1] == ["b:scan"]


def test_undated_films_with_one_name_are_matched_by_content():
    records = [create_record(job, "p", image_key=key) for job in "ab" for key in "xy"]
    assert [visit.records for visit in group_into_visits(records)] == [records[::2], records[1::2]]


def test_a_case_takes_the_person_that_another_job_gives_it():
    records = [
        create_record("a", "1", person="p"),
        create_record("b", "1"),
        create_record("b", "2"),
    ]
    assert group_by_person(records) == {"p": records[:2], "2": records[2:]}
