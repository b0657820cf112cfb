"""The layout of a patient report, from the sections of any jobs."""
