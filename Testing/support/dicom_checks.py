"""Checking DICOM output with dicom3tools and DCMTK, which share no code with the product."""

import os
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from pydicom import uid


def create_study_tags(**tags):
    """Return the patient and study attributes of a conformant source."""
    return {
        "PatientID": "4711",
        "PatientBirthDate": "20140302",
        "PatientSex": "F",
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": uid.generate_uid(),
        "StudyDate": "20260302",
        "StudyTime": "093000",
        "StudyID": "17",
        "AccessionNumber": "A-42",
        "ReferringPhysicianName": "",
        **tags,
    }


def run_tool(name, *arguments):
    """Return the output of a tool. Without it the test is skipped, or in CI it fails."""
    if not shutil.which(name):
        report = pytest.fail if os.environ.get("REQUIRE_REAL_DATA") else pytest.skip
        report(f"{name} is not installed; run: make system-libraries")
    process = subprocess.run([name, *map(str, arguments)], capture_output=True, check=False)
    return (process.stdout + process.stderr).decode(errors="replace")


def assert_conformant(path, iod_name):
    lines = run_tool("dciodvfy", path).splitlines()
    assert iod_name in lines
    assert [line for line in lines if line.startswith(("Error", "Abort"))] == []


def list_entity_errors(*paths):
    """Return the patient and study attributes in which the files disagree."""
    return [line for line in run_tool("dcentvfy", *paths).splitlines() if line.startswith("Error")]


def parse_dataset(path):
    """Return the data set as DCMTK reads it, converted to Unicode."""
    return ElementTree.fromstring(run_tool("dcm2xml", "-q", "+U8", "+M", path)).find("data-set")


def get_value(item, keyword):
    return item.findtext(f".//element[@name='{keyword}']")


def list_items(item, keyword):
    return item.findall(f"sequence[@name='{keyword}']/item")


def read_segmentation_frames(path, directory):
    """Return each frame's tooth number, source UID, source frame, position and mask."""
    dataset = parse_dataset(path)
    directory.mkdir(exist_ok=True)
    run_tool("dcmdump", "+W", directory, path)
    bits = np.unpackbits(np.fromfile(directory / f"{path.name}.0.raw", np.uint8), bitorder="little")
    shape = [int(get_value(dataset, name)) for name in ("NumberOfFrames", "Rows", "Columns")]
    masks = bits[: np.prod(shape)].reshape(shape).astype(bool)
    tooth_numbers = {
        get_value(item, "SegmentNumber"): int(get_value(item, "SegmentLabel")[:2])
        for item in list_items(dataset, "SegmentSequence")
    }
    return [
        (
            tooth_numbers[get_value(item, "ReferencedSegmentNumber")],
            get_value(item, "ReferencedSOPInstanceUID"),
            int(get_value(item, "ReferencedFrameNumber") or 1),
            [float(value) for value in get_value(item, "ImagePositionPatient").split("\\")],
            mask,
        )
        for item, mask in zip(
            list_items(dataset, "PerFrameFunctionalGroupsSequence"), masks, strict=True
        )
    ]
