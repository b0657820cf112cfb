"""The description of the `landmarks` job."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from growth_assessment.core.job_options import JobOptions, OptionSpec, define_option
from growth_assessment.core.job_spec import InputKind, JobSpec, TaskSpec
from growth_assessment.core.requirements import MODEL_PACKAGES, NETWORK_PACKAGES

if TYPE_CHECKING:
    from growth_assessment.features.landmarks.custom_measures import CustomMeasure

DETECTORS = ("network", "templates")
RULER_MODES = ("propose", "accept")


@dataclass(frozen=True)
class LandmarkOptions(JobOptions):
    """The options of the `landmarks` job."""

    convention: str | None = define_option(
        None,
        OptionSpec(
            "the landmark definitions to follow: aariz (the default) or isbi2015",
            is_assess_option=True,
        ),
    )
    detector: str | None = define_option(
        None,
        OptionSpec("the network (the default), or the study's templates", choices=DETECTORS),
    )
    analyses: str | None = define_option(
        None,
        OptionSpec(
            "a comma list of the analyses to show, or none; the default is all",
            "LIST",
            is_assess_option=True,
        ),
    )
    ruler: str = define_option(
        RULER_MODES[0],
        OptionSpec(
            "report the scale of the film's ruler in result.json, or also calibrate the film by it",
            choices=RULER_MODES,
            is_assess_option=True,
        ),
    )
    # The batch adapter replaces the path by the table's content, which the cache key then covers.
    measures: "Path | str | tuple[CustomMeasure, ...] | None" = define_option(
        None,
        OptionSpec(
            "a table of your own measures and norms", "TABLE", parse=Path, is_assess_option=True
        ),
    )


SPEC = JobSpec(
    name="landmarks",
    title="Tracing",
    summary="trace and analyse lateral cephalograms",
    input_kind=InputKind.FILM,
    model_tasks=("landmarks", "templates"),
    training_tasks=(
        TaskSpec(
            name="landmarks",
            title="The landmark network",
            model_tasks=("landmarks", "templates"),
            training_options=(*TaskSpec.training_options, "detector"),
            evaluation_options=("convention", "detector"),
        ),
        TaskSpec(
            name="templates",
            title="The landmark templates",
            model_tasks=("landmarks", "templates"),
            training_options=("from_scratch", "seed", "test_share", "detector"),
            variant_of="landmarks",
            required_packages=MODEL_PACKAGES,
        ),
    ),
    study_commands=("knowledge-sets",),
    options_type=LandmarkOptions,
    editable_files=("landmarks.mrk.json",),
    required_packages=NETWORK_PACKAGES,
)
