"""The dips of a profile, against SciPy."""

import numpy as np
import pytest
from scipy.signal import find_peaks

from growth_assessment.features.suture.dips import find_dips


@pytest.mark.parametrize("decimals", [0, 1, 12])  # rounding gives plateaus and ties
def test_dips_equal_scipys_peaks(decimals):
    for row in np.random.default_rng(0).normal(size=(200, 20)).round(decimals):
        indices, expected = find_peaks(-row, prominence=0, width=0)
        dips = list(find_dips(row.tolist()))
        assert [dip.index for dip in dips] == indices.tolist()
        assert [dip.depth for dip in dips] == pytest.approx(expected["prominences"])
        assert [dip.width_samples for dip in dips] == pytest.approx(expected["widths"])
