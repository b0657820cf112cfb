"""The worker request of a DICOM export. Only the worker imports highdicom, which is slow."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from growth_assessment.core.exports import Export
from growth_assessment.core.requests import Request
from growth_assessment.core.scene_image import SceneImage
from growth_assessment.io.scratch import ScratchDirectory

DICOM_DIRECTORY_NAME = "dicom"


@dataclass(frozen=True)
class DicomFiles:
    """The outcome of a DICOM export.

    Attributes:
        paths: The Encapsulated PDF, followed by one Segmentation for each scan that has teeth.
        warnings: One message for each image that was not found in the source.
    """

    paths: list[Path]
    warnings: list[str]


@dataclass(frozen=True)
class DicomExportRequest(Request[DicomFiles]):
    """Calls `write_dicom_files`. `report` is the PDF, or the export that writes it."""

    report: Path | Export
    images: Sequence[SceneImage]
    source_paths: Sequence[Path]
    output_directory: Path

    def execute(self) -> DicomFiles:
        """Write the files."""
        from growth_assessment.workflows.dicom_export.files import write_dicom_files

        with closing(ScratchDirectory()) as scratch:
            report_path = self.report
            if not isinstance(report_path, Path):
                write_report, report_path = report_path, scratch.path / "report.pdf"
                write_report(report_path)
            return write_dicom_files(
                report_path, self.images, self.source_paths, self.output_directory
            )
