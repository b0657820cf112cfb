"""Writing input files and reading output files in tests."""

import csv
import json

import numpy as np
import pydicom
import pypdfium2
from pydicom.uid import DigitalXRayImageStorageForPresentation, generate_uid

PATIENT_NAME = "Zweistein^Hermine"


def write_dicom(path, pixels, photometric="MONOCHROME2", compression=None, **tags):
    """Write 8-bit `pixels`, with bone bright, as a 12-bit DICOM radiograph."""
    stored_values = pixels.astype(np.uint16) * 16
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = DigitalXRayImageStorageForPresentation
    dataset.SOPInstanceUID = generate_uid()
    dataset.Modality, dataset.PatientName = "DX", PATIENT_NAME
    dataset.set_pixel_data(
        4095 - stored_values if photometric == "MONOCHROME1" else stored_values, photometric, 12
    )
    dataset.update(tags)
    if compression:
        dataset.compress(compression)
    dataset.save_as(path, enforce_file_format=True)
    return path


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_result(case_directory):
    return json.loads((case_directory / "result.json").read_text(encoding="utf-8"))


def read_page_texts(path):
    """Return the text of each page of a PDF, with all whitespace as single spaces."""
    texts = (page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path))
    return [" ".join(text.split()) for text in texts]


def read_pdf_text(path, page_count=1):
    """Return the text of a PDF, which must have exactly `page_count` pages."""
    pages = pypdfium2.PdfDocument(path)
    assert len(pages) == page_count
    return "\n".join(page.get_textpage().get_text_range() for page in pages)
