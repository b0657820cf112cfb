"""The scene adapter of the `growth` job."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from growth_assessment.core.annotations import Annotations
from growth_assessment.core.errors import InputError
from growth_assessment.core.patient import Patient
from growth_assessment.core.pipeline import CaseResult
from growth_assessment.core.scene_adapter import LabelPolicy
from growth_assessment.features.growth.annotations import annotate_growth
from growth_assessment.features.growth.assessment import assess_growth
from growth_assessment.features.growth.case_result import build_case_result
from growth_assessment.features.growth.result import Growth
from growth_assessment.features.growth.scene.nodes import (
    build_series,
    list_growth_tables,
    read_series,
    write_growth,
)
from growth_assessment.features.growth.series import Series
from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.features.landmarks.superimposition import find_scale_problem
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.nodes import Node, Scene
from growth_assessment.mrml.patient_identity import get_linked_films, link_films
from growth_assessment.mrml.scene_adapters import BaseSceneAdapter


class GrowthSceneAdapter(BaseSceneAdapter):
    """Writes and reads the table node of a growth series."""

    def write_result(self, scene: Scene, result: Mapping[str, Any], case_directory: Path) -> None:
        """Add the table and the charts of the series."""
        write_growth(scene, assess_growth(Series.from_json(result["series"])))

    def write_series(self, name: str, films: Sequence[Node]) -> CaseResult[Growth]:
        """Add the table and the charts of `films`, linked so that their corrections reach it."""
        film_nodes = [FilmNode(film) for film in films]
        series = build_series(film_nodes)
        growth = assess_growth(replace(series, person=name))
        traced_films = [CephNodes(film).read_traced_film() for film in film_nodes]
        if problem := find_scale_problem(*traced_films):
            raise InputError(f"{problem}, which would look like growth. Give each enlargement.")
        link_films(write_growth(films[0].GetScene(), growth), films)
        return build_case_result(growth)

    def has_result(self, node: Node) -> bool:
        """Return True, since every growth table stores a series."""
        return True

    def read_result(self, node: Node) -> Growth:
        """Assess the series. If it has linked films, they are measured again."""
        films = [FilmNode(film) for film in get_linked_films(node)]
        return assess_growth(build_series(films) if films else read_series(node))

    def read_annotations(self, node: Node, policy: LabelPolicy) -> Annotations:
        """Return the values of the stored series, which are the same under every policy."""
        return annotate_growth(assess_growth(read_series(node)).to_json())

    def list_input_nodes(self, scene: Scene) -> list[Node]:
        """Return the growth tables."""
        return list_growth_tables(scene)

    def get_name(self, node: Node) -> str:
        """Return the name of the series' person."""
        return read_series(node).person

    def read_patient(self, node: Node) -> Patient:
        """Return the sex. A series has no single age."""
        return Patient(sex=read_series(node).sex)

    def list_content_keys(self, node: Node) -> list[bytes]:
        """Return the person and the age of each film."""
        series = read_series(node)
        return [f"{series.person} {film.age_years}".encode() for film in series.films]


ADAPTER = GrowthSceneAdapter()
