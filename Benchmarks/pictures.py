"""Render the manual's pictures from the samples: python Benchmarks/pictures.py

The panels run in the tests' stand-in for desktop Slicer.
"""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import pypdfium2
from PIL import Image
from speed import ROOT, open_panel

from growth_assessment.cli.main import main as run_command

PICTURE_DIRECTORY = ROOT / "docs" / "pictures"
PICTURE_NAMES = {
    "CephLandmarks": "landmarks-panel",
    "CVMStaging": "cvm-panel",
    "CanineSegmentation": "canine-panel",
    "MidpalatalFusion": "suture-panel",
}
_JPEG_QUALITY = 75
_REPORT_PIXELS_PER_POINT = 1.1


def save_picture(image: Image.Image, name: str) -> None:
    """Write `image` to the manual as `name`.jpg."""
    image.convert("RGB").save(PICTURE_DIRECTORY / f"{name}.jpg", quality=_JPEG_QUALITY)


def click_and_wait(desktop: Any, panel: Any, button: Any) -> None:
    """Click `button`, and wait until `panel` is idle."""
    button.click()
    desktop.wait_until(lambda: not panel.runner.is_running and panel.is_idle)


def capture_panel(module: str, directory: Path) -> Image.Image:
    """Return a screenshot of `module` after its main action on the sample."""
    desktop, panel = open_panel(module)
    with closing(desktop):
        click_and_wait(desktop, panel, panel.picker.sampleButton)
        click_and_wait(desktop, panel, panel.ui.applyButton)
        path = directory / f"{module}.png"
        desktop.save_screenshot(path)
    return Image.open(path)


def render_report(directory: Path) -> Image.Image:
    """Return the first two pages of the demo's patient report, side by side."""
    run_command(["demo", "-o", str(directory / "demo")])
    report = pypdfium2.PdfDocument(next(directory.rglob("patient-report.pdf")).read_bytes())
    left, right = (report[index].render(_REPORT_PIXELS_PER_POINT).to_pil() for index in range(2))
    spread = Image.new("RGB", (2 * left.width, left.height))
    spread.paste(left)
    spread.paste(right, (left.width, 0))
    return spread


def main() -> None:
    """Write each picture."""
    with tempfile.TemporaryDirectory() as directory:
        for module, name in PICTURE_NAMES.items():
            save_picture(capture_panel(module, Path(directory)), name)
        save_picture(render_report(Path(directory)), "patient-report")


if __name__ == "__main__":
    main()
