"""GrowthAssessment: orthodontic growth assessment from cephalograms."""

__version__ = "0.1.0"
