"""The pipeline of the `growth` job."""

from growth_assessment.core.job_options import JobOptions
from growth_assessment.core.pipeline import CaseResult, Pipeline, PipelineCase
from growth_assessment.core.report import ReportEntry, ReportSection
from growth_assessment.features.growth.assessment import assess_growth
from growth_assessment.features.growth.batch import SeriesInput
from growth_assessment.features.growth.case_result import build_case_result
from growth_assessment.features.growth.inference import measure_series
from growth_assessment.features.growth.outputs import OUTPUT_WRITERS
from growth_assessment.features.growth.result import Growth


class GrowthPipeline(Pipeline[SeriesInput, JobOptions, Growth]):
    """Finds the mandibular growth peak in a person's series."""

    output_writers = OUTPUT_WRITERS

    def run_case(self, case: PipelineCase[SeriesInput, JobOptions]) -> CaseResult[Growth]:
        """Measure the films that have no length, and assess the series."""
        series = measure_series(
            case.input.series, case.models, case.input.mm_per_pixel, case.input.enlargement
        )
        return build_case_result(assess_growth(series))

    def build_report_section(self, entry: ReportEntry) -> ReportSection:
        """Return the section of the patient report for `entry`."""
        from growth_assessment.features.growth.report.section import build_report_section

        return build_report_section(entry)


PIPELINE = GrowthPipeline()
