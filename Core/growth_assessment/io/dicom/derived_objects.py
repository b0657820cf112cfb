"""The Encapsulated PDF, and the attributes of every DICOM object that is added to a source study.

Each keeps the character set of its source, so that names keep their bytes, and a PACS matches
them. All text that is added is ASCII, which every character set includes.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import highdicom
import pydicom
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes

from growth_assessment import __version__
from growth_assessment.core.errors import InputError
from growth_assessment.io.dicom.header import get_frame_count, read_header
from growth_assessment.io.dicom.source_search import DicomSource

PRODUCT_NAME = "GrowthAssessment"
EQUIPMENT: dict[str, Any] = {
    "manufacturer": PRODUCT_NAME,
    "manufacturer_model_name": PRODUCT_NAME,
    "software_versions": __version__,
    "device_serial_number": "none",
}
REPORT_SERIES_NUMBER = 9001  # a viewer lists it after the images
_REQUIRED_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")


@dataclass(frozen=True)
class SourceInstance:
    """The identifiers of one source file."""

    series_uid: str
    class_uid: str
    instance_uid: str
    is_multi_frame: bool

    def create_reference(self) -> Dataset:
        """Return a sequence item that refers to the file."""
        return create_dataset(
            ReferencedSOPClassUID=self.class_uid, ReferencedSOPInstanceUID=self.instance_uid
        )


@contextmanager
def suppress_value_warnings() -> Iterator[None]:
    """Disable the validation of DICOM values, whose warnings and log messages quote them."""
    with pydicom.config.disable_value_validation(), warnings.catch_warnings(action="ignore"):
        yield


def read_source_header(path: Path) -> Dataset:
    """Read the header at `path`, or raise InputError if it lacks a UID that a reference needs."""
    header = read_header(path)
    for keyword in _REQUIRED_UIDS:
        if not header.get(keyword):
            raise InputError(
                f"The DICOM source has no {keyword}, so nothing can be filed under it. "
                "Export the images again from the PACS."
            )
    return header


def create_pdf_object(pdf: bytes, header: Dataset, sources: Sequence[DicomSource]) -> Dataset:
    """Return `pdf` as an Encapsulated PDF in the study of `header`, derived from `sources`."""
    document = highdicom.base.SOPClass(
        study_instance_uid=header.StudyInstanceUID,
        series_instance_uid=uid.generate_uid(None),
        series_number=REPORT_SERIES_NUMBER,
        sop_instance_uid=uid.generate_uid(None),
        sop_class_uid=uid.EncapsulatedPDFStorage,
        instance_number=1,
        modality="DOC",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        series_description=f"{PRODUCT_NAME} report (research use)",
        **EQUIPMENT,
    )
    copy_patient_and_study(header, document)
    document.ConversionType = "WSD"
    document.AcquisitionDateTime = None
    document.BurnedInAnnotation = "YES"  # the pages may name the patient
    document.VerificationFlag = "UNVERIFIED"
    document.DocumentTitle = f"{PRODUCT_NAME} patient report"
    document.ConceptNameCodeSequence = [
        highdicom.sr.CodedConcept.from_code(codes.LN.DiagnosticImagingReport)
    ]
    document.SourceInstanceSequence = [
        instance.create_reference()
        for source in sources
        for instance in read_instances(source).values()
    ]
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    document.EncapsulatedDocumentLength = len(pdf)
    return document


def read_instances(source: DicomSource) -> dict[Path, SourceInstance]:
    """Return the identifiers of each file of `source`."""
    instances = {}
    for path in dict.fromkeys(dicom_slice.path for dicom_slice in source.slices):
        header = read_source_header(path)
        instances[path] = SourceInstance(
            header.SeriesInstanceUID,
            header.SOPClassUID,
            header.SOPInstanceUID,
            get_frame_count(header) > 1,
        )
    return instances


def copy_patient_and_study(header: Dataset, target: Any) -> None:
    """Copy the patient, the study and the character set of `header` to a highdicom object."""
    source = deepcopy(header)
    # highdicom copies the modules of the source's IOD, and does not know private SOP classes.
    source.SOPClassUID = uid.CTImageStorage
    target.copy_patient_and_study_information(source)
    if header.get("SpecificCharacterSet"):
        target.SpecificCharacterSet = header.SpecificCharacterSet


def create_dataset(**values: Any) -> Dataset:
    """Return a dataset with `values` by keyword."""
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset
