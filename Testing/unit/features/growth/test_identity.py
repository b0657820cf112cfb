"""The check that a series' films are of one person."""

from dataclasses import replace

import numpy as np
import pytest

from growth_assessment.core.errors import InputError
from growth_assessment.features.growth.identity import SeriesImage, check_one_person
from support.serial_films import create_pixels, create_traced_film


def test_another_persons_film_is_refused_until_its_fit_is_confirmed():
    first, second, other = (
        SeriesImage(age, create_traced_film(age), create_pixels(person, mandible_shift=(age, 0)))
        for age, person in ((9, 0), (10, 0), (11, 1))
    )
    check_one_person([first, second])
    with pytest.raises(InputError, match=r"9\.0 and 11\.0 years appear to be of two people"):
        check_one_person([other, second, first])
    fits = {(image.pixel_digest, "cranial_base"): np.eye(3) for image in (first, second)}
    check_one_person([first, second, replace(other, manual_fits=fits)])
