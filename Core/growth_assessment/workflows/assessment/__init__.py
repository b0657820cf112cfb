"""The assessment of a patient: every job that applies, one scene and one report."""
