"""Response times of `ups review` in Chromium: python -m benchmarks.review [SAMPLE_COUNT]

The project has synthetic images and scores. docs/review.md has the results.
"""

import io
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
from playwright.sync_api import Page, sync_playwright

from benchmarks.review_project import deliver_synthetic_scores
from benchmarks.runner import Runner
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_table
from ups.formatting import format_table
from ups.project.preset import Preset
from ups.review.paths import ReviewPaths
from ups.spreadsheets.writer import write_sheet

Timing = tuple[float, float]  # elapsed seconds and CPU seconds

CLASS_COUNT = 10
LABEL_COUNT = 2000
REVIEWED_COUNT = 2000
EMBEDDING_WIDTH = 768
IMAGE_SIZE = 16
REPEAT_COUNT = 3
SERVER_COMMAND = [sys.executable, "-m", "ups.cli.main", "review", "--no-browser"]
IS_PAGE_READY = """() => document.body.ariaBusy === "false"
  && [...document.querySelectorAll("#grid img")].every((image) => image.complete)"""
FILTER_VALUES = {
    "class_name": "3",
    "split": "pool",
    "accepted": "false",
    "min_confidence": "0.5",
    "max_uncertainty": "0.02",
    "name": "77",
    "sort": "-uncertainty",
}


def create_project(sample_count: int) -> None:
    """Create the project in the working directory, with earlier labels in review.csv."""
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(sample_count, IMAGE_SIZE, IMAGE_SIZE, 3), dtype=np.uint8)
    labels = np.full(sample_count, -1)
    labels[:LABEL_COUNT] = np.arange(LABEL_COUNT) % CLASS_COUNT
    np.savez("images.npz", x=images, y=labels)
    overrides = {"data.path": "images.npz", "decode.size": IMAGE_SIZE}
    Path("dvc.yaml").touch()
    deliver_synthetic_scores(
        Runner(Preset.load("scratch").build_params(overrides)), EMBEDDING_WIDTH
    )
    paths = ReviewPaths(ProjectPaths(Path()))
    sample_ids = read_table(paths.project.labels)[0]["sample_id"][-REVIEWED_COUNT:]
    constants = {"label": "0", "origin": "correction"}
    columns = {name: pa.repeat(value, REVIEWED_COUNT) for name, value in constants.items()}
    write_sheet(paths.table, pa.table({"sample_id": sample_ids} | columns))


def time_action(page: Page, action: Callable[[], Any], endpoint: str = "samples") -> Timing:
    """Return the time from `action` until the page has its response and its thumbnails."""
    start_cpu_seconds = get_cpu_seconds()
    start_time = time.perf_counter()
    with page.expect_response(f"**/api/{endpoint}?*"):
        action()
    page.wait_for_function(IS_PAGE_READY)
    return time.perf_counter() - start_time, get_cpu_seconds() - start_cpu_seconds


def time_page(page: Page, url: str) -> Iterator[tuple[str, Timing]]:
    yield "first screen", time_action(page, partial(page.goto, url))
    yield "save a label", time_action(page, partial(page.keyboard.press, "1"), "labels")
    yield "confirm a page", time_action(page, partial(page.keyboard.press, "Enter"))
    yield "open Browse", time_action(page, partial(page.click, "a[href='#browse']"))
    yield "neighbours", time_action(page, partial(page.keyboard.press, "+"), "neighbors")
    page.keyboard.press("Escape")
    for name, value in FILTER_VALUES.items():
        control = page.locator(f"#filters [name={name}]")
        is_select = control.evaluate("control => control.tagName") == "SELECT"
        set_value: Any = control.select_option if is_select else control.fill
        yield f"filter: {name}", time_action(page, partial(set_value, value))
        if name != "sort":
            time_action(page, partial(set_value, ""))


def get_cpu_seconds() -> float:
    """Return the CPU time so far of the server, the browser and its driver."""
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def time_session() -> Iterator[tuple[str, Timing]]:
    """Start a server with no snapshot, and time it in a browser with an empty cache."""
    shutil.rmtree(ReviewPaths(ProjectPaths(Path())).snapshot, ignore_errors=True)
    start_time = time.perf_counter()
    with subprocess.Popen(SERVER_COMMAND, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            yield "start the server", (time.perf_counter() - start_time, get_cpu_seconds())
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                yield from time_page(browser.new_page(viewport={"width": 1440, "height": 900}), url)
        finally:
            server.terminate()


def main(sample_count: int = 100_000) -> None:
    with TemporaryDirectory() as directory, chdir(directory):
        with redirect_stdout(io.StringIO()):
            create_project(sample_count)
        sessions = [dict(time_session()) for _ in range(REPEAT_COUNT)]
    rows = [
        (name, *(f"{value:.2f}" for value in np.median([s[name] for s in sessions], axis=0)))
        for name in sessions[0]
    ]
    print(f"{sample_count:,} samples, medians of {REPEAT_COUNT} sessions")
    print(format_table(rows, ["action", "seconds", "CPU seconds"]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
