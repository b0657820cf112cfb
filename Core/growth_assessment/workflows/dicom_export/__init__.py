"""The DICOM export: a patient's report and teeth, as files that belong to the source study."""
