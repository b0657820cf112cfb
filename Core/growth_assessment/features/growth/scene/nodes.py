"""The MRML table and plot nodes that store and display one person's growth."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from growth_assessment.core.errors import InputError
from growth_assessment.features.cvm.scene.nodes import CvmNodes
from growth_assessment.features.growth.identity import SeriesImage, check_one_person
from growth_assessment.features.growth.result import Growth
from growth_assessment.features.growth.series import DatedFilm, Series
from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.io.patient_digest import check_series_patient
from growth_assessment.mrml.bundles import list_nodes
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.film_overlay import read_manual_fits
from growth_assessment.mrml.nodes import (
    ATTRIBUTE_PREFIX,
    Node,
    Scene,
    add_node,
    add_referenced_node,
    fill_table,
    get_json_attribute,
    get_referenced_node,
    remove_referenced_node,
    set_json_attribute,
    set_table_rows,
)
from growth_assessment.mrml.patient_identity import get_patient_digests

_PATIENT_COLOR = (0.09, 0.38, 0.56)
_ERROR_COLOR = (0.55, 0.72, 0.84)
_NORM_COLOR = (0.55, 0.55, 0.55)
_Curves = dict[str, tuple[Sequence[float], Sequence[float], tuple[float, float, float]]]


def list_growth_tables(scene: Scene) -> list[Node]:
    """List the table nodes of `scene` that store a growth series."""
    tables = [node for node in list_nodes(scene) if node.IsA("vtkMRMLTableNode")]
    return [table for table in tables if table.GetAttribute(ATTRIBUTE_PREFIX + "Series")]


def read_series(table: Node) -> Series:
    """Read the series stored on a growth table node."""
    return Series.from_json(get_json_attribute(table, "Series"))


def write_growth(scene: Scene, growth: Growth, table: Node | None = None) -> Node:
    """Write `growth` to `table`, or to a new table node, and update its two charts.

    The table stores the measured series, so a saved scene needs no image files.
    """
    table = table or add_node(scene, "vtkMRMLTableNode", f"{growth.series.person} growth")
    films = [replace(film, image=None) for film in growth.series.films]
    set_json_attribute(table, "Series", replace(growth.series, films=films).to_json())
    set_table_rows(table, growth.to_json()["films"])

    measured_films = [film for film in growth.films if film.co_pog_mm is not None]
    ages = [measured.film.age_years for measured in measured_films]
    lengths = [measured.co_pog_mm or 0 for measured in measured_films]
    length_curves: _Curves = {"Co-Pog": (ages, lengths, _PATIENT_COLOR)}
    intervals = [film.interval for film in growth.films if film.interval]
    rate_curves: _Curves = {
        name: (
            [interval.midpoint_years for interval in intervals],
            [
                interval.rate_mm_per_year + sd_multiple * interval.rate_sd_mm_per_year
                for interval in intervals
            ],
            _ERROR_COLOR if sd_multiple else _PATIENT_COLOR,
        )
        for name, sd_multiple in (
            ("Rate", 0),
            ("Rate + 1 SD of tracing", 1),
            ("Rate - 1 SD of tracing", -1),
        )
    }
    if norm := growth.norm:
        rates = norm.build_rate_columns()
        rate_curves["Norm"] = rates["age_years"], rates["rate_mm_per_year"], _NORM_COLOR
        if growth.is_life_size:
            length_curves["Norm"] = norm.age_years, norm.mean_mm, _NORM_COLOR
    _update_chart(table, "LengthChart", "Co-Pog, mm", length_curves)
    _update_chart(table, "RateChart", "Growth, mm a year", rate_curves)
    return table


def _update_chart(table: Node, role: str, y_title: str, curves: _Curves) -> None:
    chart = get_referenced_node(table, role) or add_referenced_node(
        table, role, "vtkMRMLPlotChartNode", y_title
    )
    chart.SetTitle(table.GetName())
    chart.SetXAxisTitle("Age, years")
    chart.SetYAxisTitle(y_title)
    chart.RemoveAllPlotSeriesNodeIDs()
    remove_referenced_node(chart, "Norm")
    for name, (ages, values, color) in curves.items():
        if not ages:
            continue
        curve = get_referenced_node(chart, name) or add_referenced_node(
            chart, name, "vtkMRMLPlotSeriesNode", name
        )
        rows: list[Mapping[str, object]] = [
            {"age_years": age, "value": value} for age, value in zip(ages, values, strict=True)
        ]
        curve.SetName(name)
        curve.SetAndObserveTableNodeID(fill_table(curve, "Values", rows).GetID())
        curve.SetXColumnName("age_years")
        curve.SetYColumnName("value")
        curve.SetPlotType(curve.PlotTypeScatter)
        curve.SetMarkerStyle(
            curve.MarkerStyleCircle if color == _PATIENT_COLOR else curve.MarkerStyleNone
        )
        curve.SetLineStyle(curve.LineStyleSolid if color == _PATIENT_COLOR else curve.LineStyleDash)
        curve.SetColor(color)
        chart.AddAndObservePlotSeriesNodeID(curve.GetID())


def build_series(films: Sequence[FilmNode]) -> Series:
    """Build a series from the traced films of one person, each of which needs an age."""
    sexes = {film.patient.sex for film in films} - {None}
    if len(sexes) > 1:
        raise InputError("The films are marked both female and male. Tick one person's films.")
    check_series_patient([digest for film in films for digest in get_patient_digests(film.node)])
    dated_films, images = [], []
    for film in films:
        try:
            if film.patient.age_years is None:
                raise InputError("It needs an age or a date.")
            vertebrae = CvmNodes(film).points.read_tracing()
            unmeasured = DatedFilm(film.patient.age_years, None)
            traced_film = CephNodes(film).read_traced_film()
            dated_films.append(unmeasured.measure_from_tracing(traced_film, vertebrae))
            pixels, fits = film.get_pixels(), read_manual_fits(film)
            images.append(SeriesImage(unmeasured.age_years, traced_film, pixels, fits))
        except InputError as error:
            raise InputError(f"{film.node.GetName()}: {error}") from None
    check_one_person(images)
    dated_films.sort(key=lambda dated_film: dated_film.age_years)
    return Series(films[0].node.GetName(), dated_films, next(iter(sexes), None))
