"""The `ruler` option of the landmarks job."""

import json

import pytest
from PIL import Image

from growth_assessment import api
from growth_assessment.cli.main import main
from support.rulers import draw_ruler


def test_ruler_is_only_reported_by_default(sample):
    result = api.detect_landmarks(api.Film(draw_ruler(sample, 1 / 0.19)))
    assert result.ruler_mm_per_pixel == pytest.approx(0.19, rel=0.005)
    assert result.measurements["S-N"] is None


def test_accepted_ruler_gives_life_size_and_yields_to_a_typed_size(sample, tmp_path):
    Image.fromarray(draw_ruler(sample, 1 / 0.19)).save(tmp_path / "ruler.png")
    Image.fromarray(sample).save(tmp_path / "none.png")
    table = tmp_path / "cases.csv"
    table.write_text(
        "case,image,mm_per_pixel\nruler,ruler.png,\ntyped,ruler.png,0.2\nnone,none.png,"
    )
    options = ["--ruler", "accept", "--enlargement", "1.1", "--outputs", "none"]
    assert main(["landmarks", str(table), "-o", str(tmp_path / "out"), *options]) == 0
    ruler, typed, none = (
        json.loads((tmp_path / "out" / name / "result.json").read_text())
        for name in ("ruler", "typed", "none")
    )
    assert ruler["measurements"]["S-N"]["value"] == pytest.approx(340 * 0.19, abs=1.5)
    assert (ruler["calibration"]["source"], ruler["calibration"]["enlargement"]) == ("ruler", 1)
    assert typed["calibration"] == {"mm_per_pixel": 0.2, "source": "typed", "enlargement": 1.1}
    assert (none["ruler"], none["calibration"]["mm_per_pixel"]) == (None, None)
    assert "No ruler could be read" in none["warnings"][-1]
