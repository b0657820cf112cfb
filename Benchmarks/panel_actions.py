"""Time each panel action's UI stall: python Benchmarks/panel_actions.py [FILM SCAN]

The reported value is the action's longest stall: the longest time in which no timer can fire, from
the click until idle. Views are not rendered. Without arguments it uses the samples. `--only NAME`
takes one module.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from speed import ROOT, open_panel

from growth_assessment.cli.console import print_table
from growth_assessment.datasets.mean_head import MEAN_FILM

MODULES = ("CephLandmarks", "CVMStaging", "CanineSegmentation", "MidpalatalFusion")
_QUIET_SECONDS = 0.5  # the neck crop is read again after a pause
_LOAD = """
import sys, time
from support import desktop
desktop.install()
from support.desktop.module_manager import modules
wall, cpu = time.perf_counter(), time.thread_time()
modules.load_module(sys.argv[1])
print(time.perf_counter() - wall, time.thread_time() - cpu)
"""


class Timer:
    def __init__(self, module: str, directory: Path) -> None:
        self.module, self.directory = module, directory
        self.rows: list[dict[str, object]] = []
        load = [sys.executable, "-c", _LOAD, module]
        wall, cpu = map(float, subprocess.check_output(load, cwd=ROOT / "Testing").split())
        self._record_timing("load the module", [(wall, cpu)], [])
        self.desktop, self.panel = open_panel(module)

    def time_action(
        self, name: str, action: Callable[[], object], before: Callable[[], object] = tuple
    ) -> None:
        runs = []
        for _ in range(2):
            before()
            runs.append(self._measure_stalls(action))
        self._record_timing(name, *runs)

    def time_once(self, name: str, action: Callable[[], object]) -> None:
        self._record_timing(name, self._measure_stalls(action), [])

    def time_export(self, name: str, button: Any, file: str, *answers: object) -> None:
        def click_button() -> None:
            self.desktop.answers.extend([*answers, str(self.directory / file)])
            button.click()

        self.time_action(name, click_button)
        assert (self.directory / file).exists()

    def _measure_stalls(self, action: Callable[[], object]) -> list[tuple[float, float]]:
        from growth_assessment.gui.exports import is_exporting

        stalls, until = [_measure_longest_stall(action)], time.monotonic() + _QUIET_SECONDS
        while time.monotonic() < until:
            stalls.append(_measure_longest_stall(self.desktop.check_errors))
            time.sleep(0.01)
            if is_exporting() or not self.panel.is_idle:
                until = time.monotonic() + _QUIET_SECONDS
        return stalls

    def _record_timing(self, name: str, *runs: list[tuple[float, float]]) -> None:
        row: dict[str, object] = {"module": self.module, "action": name}
        for run_label, stalls in zip(("first", "again"), runs, strict=True):
            for index, clock in enumerate(("ms", "cpu_ms")):
                row[f"{run_label}_{clock}"] = max(
                    (round(1000 * h[index]) for h in stalls), default=None
                )
        self.rows.append(row)


def _measure_longest_stall(action: Callable[[], object]) -> tuple[float, float]:
    """Return the longest wall and CPU times between heartbeats, which a busy dialog lets fire."""
    from growth_assessment.gui import forms

    heartbeats: list[tuple[float, float]] = []

    def record_heartbeat() -> None:
        heartbeats.append((time.perf_counter(), time.thread_time()))

    timer = forms.create_timer(1, record_heartbeat)
    timer.start()
    record_heartbeat()
    action()
    record_heartbeat()
    timer.stop()
    wall, cpu = np.diff(heartbeats, axis=0).max(axis=0)
    return wall, cpu


def _shift_point(points: Any) -> None:
    right, front, up = points.GetNthControlPointPosition(0)
    points.SetNthControlPointPosition(0, right + 0.1, front + 0.1, up)


def time_film_edits(timer: Timer) -> None:
    panel = timer.panel
    timer.time_action("drag a point", lambda: _shift_point(panel.get_point_list(panel.film).node))
    timer.time_action("step through the points", panel.ui.byHandButton.click)
    timer.time_action("accept a point", panel.review.ui.acceptButton.click)
    timer.time_export("picture", panel.ui.pictureButton, "a.png")
    timer.time_export("points", panel.ui.pointsButton, "a.mrk.json")


def time_canine_edits(timer: Timer) -> None:
    from growth_assessment.features.canine.scene.nodes import CanineNodes

    panel = timer.panel
    nodes = CanineNodes(panel.image)
    canine = nodes.read_canines().assessment.detected_canines[0]
    stroke = partial(panel.ui.editor._paint_sphere, radius_mm=2)  # the stroke itself is Slicer's
    ends = iter((canine.axis.tip, canine.axis.apex))
    timer.time_action("take the brush", getattr(panel.ui, f"brush{canine.number}").click)
    timer.time_action(
        "redraw after a stroke", panel.schedule_refresh, before=lambda: stroke(next(ends))
    )
    timer.time_action("drag a tip", lambda: _shift_point(nodes.axes[canine.number].node))
    timer.time_export("CSV", panel.ui.csvButton, "a.csv")
    timer.time_export("STL", getattr(panel.ui, f"stl{canine.number}"), "a.stl")


def time_suture_edits(timer: Timer) -> None:
    from growth_assessment.features.suture.scene.nodes import SutureNodes

    panel, stages = timer.panel, iter((2, 3))
    timer.time_action("drag a point", lambda: _shift_point(SutureNodes(panel.image).points.node))
    timer.time_action("record a stage", lambda: panel.ui.stageBox.setCurrentIndex(next(stages)))
    timer.time_action("plot", panel.ui.densityButton.click)


def time_labelling(timer: Timer, image: Path) -> None:
    panel, table = timer.panel, timer.directory / "cases.csv"
    table.write_text("case,image,age\n" + "".join(f"{n},{image},12\n" for n in range(3)))
    ui = panel.labelling.ui
    ui.sourcePath.currentPath, ui.raterEdit.text = str(table), "AB"
    ui.folderPath.currentPath = str(timer.directory / "labels")
    timer.time_once("start labelling (loads)", ui.startButton.click)
    timer.time_action("keep a draft (saves)", panel.labelling.pause_labelling)
    timer.time_once("accept a case (saves and loads)", panel.labelling.bar.acceptButton.click)


def time_module(timer: Timer, image: Path | None) -> None:
    panel, module, directory = timer.panel, timer.module, timer.directory
    if image is None:
        from growth_assessment.simulation.requests import WriteSampleScanRequest

        image = directory / "sample.nrrd"
        panel.logic.worker.run(WriteSampleScanRequest(image))
    timer.desktop.answers.append(str(image))
    timer.time_once("load an image (loads)", panel.picker.loadButton.click)
    timer.time_action("main button", panel.ui.applyButton.click)
    timer.time_action("come back to the module", lambda: (panel.exit(), panel.enter()))
    edits = {"CanineSegmentation": time_canine_edits, "MidpalatalFusion": time_suture_edits}
    (time_film_edits if module in MODULES[:2] else edits[module])(timer)
    timer.time_export("PDF", panel.ui.pdfButton, "a.pdf")
    timer.time_export("patient report", panel.ui.reportButton, "b.pdf", True)
    time_labelling(timer, image)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("film", nargs="?", type=Path, default=MEAN_FILM)
    parser.add_argument("scan", nargs="?", type=Path)
    parser.add_argument("--only", choices=MODULES)
    options = parser.parse_args()
    if not options.only:  # a process for each, so that none finds another's libraries loaded
        for module in MODULES:
            subprocess.run([sys.executable, *sys.argv, "--only", module], check=True)
        return
    image = options.film if options.only in MODULES[:2] else options.scan
    with tempfile.TemporaryDirectory() as directory:
        timer = Timer(options.only, Path(directory))
        with closing(timer.desktop):
            time_module(timer, image and image.resolve())
    print_table(timer.rows)


if __name__ == "__main__":
    main()
