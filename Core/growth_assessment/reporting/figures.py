"""Figures of a patient report that consist of a rendered image."""

from functools import partial

from PIL.Image import Image

from growth_assessment.core.report import ReportFigure
from growth_assessment.reporting import page


def create_image_figure(image: Image) -> ReportFigure:
    """Return a figure that scales `image` to the box that the layout chooses."""
    return ReportFigure(partial(page.create_image, image), image.width / image.height)
