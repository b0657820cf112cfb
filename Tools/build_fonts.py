"""Copies the reports' fallback fonts into the package, without hinting.

    python Tools/build_fonts.py [FONT_DIRECTORY]

FONT_DIRECTORY holds the files of Debian's fonts-noto-core and fonts-wqy-microhei.
"""

import argparse
from pathlib import Path

from fontTools import subset

from growth_assessment.reporting.shaped_text import FALLBACK_FONT_DIRECTORY

# The scripts in official use that DejaVu Sans lacks in whole or in part, apart from CJK.
SCRIPTS = (
    "Arabic Bengali CanadianAboriginal Devanagari Ethiopic Gujarati Gurmukhi Kannada Khmer Lao "
    "Malayalam Myanmar Oriya Sinhala Tamil Telugu Thaana Thai"
)


def copy_font(source_path: Path, name: str) -> None:
    """Write the first face of `source_path` to the package as `name`.ttf."""
    options = subset.Options(font_number=0, hinting=False, layout_features=["*"], name_IDs=["*"])
    font = subset.load_font(source_path, options)
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=font.getBestCmap())
    subsetter.subset(font)
    subset.save_font(font, FALLBACK_FONT_DIRECTORY / f"{name}.ttf", options)


def main() -> None:
    """Copy each font."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default="/usr/share/fonts/truetype")
    directory = parser.parse_args().directory
    for script in SCRIPTS.split():
        copy_font(directory / "noto" / f"NotoSans{script}-Regular.ttf", f"NotoSans{script}")
    copy_font(directory / "wqy" / "wqy-microhei.ttc", "WenQuanYiMicroHei")


if __name__ == "__main__":
    main()
