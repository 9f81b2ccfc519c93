import re
import signal
import subprocess
import time
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from tests.support.harness import ProjectHarness

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
RUN_TIMEOUT_SECONDS = 600
# The page's commands run unchanged, except for a tiny CNN and no browser.
SHELL_PRELUDE = """ups() {
  case $1 in
    init) command ups "$@" --preset scratch --set decode.size=16 --set train.batch_size=32 \\
      --generations 2 --set train.steps=40 --set model.width=8 --set execution.threads=1 ;;
    review) exec ups review --no-browser ;;
    *) command ups "$@" ;;
  esac
}
"""


class ReviewSession:
    """Makes the requests that the page makes, and answers with `true_labels`."""

    def __init__(self, url, true_labels):
        base_url, token = url.split("?token=")
        self.http = httpx.Client(
            base_url=f"{base_url}api/", params={"token": token}, timeout=60, trust_env=False
        )
        self.true_labels = true_labels

    def label_samples(self, view, count):
        for _ in range(count):
            response = self.http.get("samples", params={"view": view, "limit": 1})
            (sample,) = response.raise_for_status().json()["samples"]
            labels = [self.true_labels[sample["sample_id"]]]
            change = {"sample_id": sample["sample_id"], "labels": labels, "expected": None}
            self.http.post("labels", json={"view": view, "changes": [change]}).raise_for_status()

    def wait_for_run(self, expected_status, job=None):
        """Return the page's state once the run has ended, or has started `job`."""
        deadline = time.monotonic() + RUN_TIMEOUT_SECONDS
        while True:
            state = self.http.get("state").raise_for_status().json()
            run = state["run"]
            if run["status"] != "running" or (job and f": {job}" in run["log"]):
                assert run["status"] == expected_status, run["log"]
                return state
            assert time.monotonic() < deadline, run["log"]
            time.sleep(0.2)


def find_code_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.S)


def write_photos(directory):
    """Write the digits 0 and 1 as photos of two classes, and return their true labels."""
    digits = load_digits(n_class=2)
    true_labels = {}
    for index, (image, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        path = directory / ("photos" if index < 340 else "new_photos") / f"{index:04}.jpg"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray((image * 15).astype(np.uint8)).save(path)
        true_labels[path.name] = ("cat", "dog")[label]
    return true_labels


def run_labeling_loop(session):
    assert session.wait_for_run("succeeded")["classes"] == []
    session.label_samples("next", 20)
    session.http.post("run").raise_for_status()
    session.wait_for_run("running", job="scan")
    session.http.post("stop").raise_for_status()
    session.wait_for_run("stopped")

    session.http.post("run").raise_for_status()
    assert session.wait_for_run("succeeded")["results"]["pool_accuracy"]["estimate"] is None

    session.label_samples("next", 10)
    session.label_samples("spot", 50)
    session.http.post("run").raise_for_status()
    session.wait_for_run("running", job="scan")
    session.label_samples("spot", 10)  # these must neither fail the run nor be lost
    state = session.wait_for_run("succeeded")
    assert state["counts"]["labelled"] == 90
    assert [row["labels"] for row in state["rounds"]] == ["20", "80"]
    assert state["results"]["pool_accuracy"]["estimate"] > 0.8


@pytest.mark.install
def test_tutorial_commands_and_recipes_run(tmp_path, monkeypatch):
    true_labels = write_photos(tmp_path)
    project = ProjectHarness(tmp_path / "project")
    start_script, *later_scripts = find_code_blocks("sh")

    command = ["bash", "-ec", SHELL_PRELUDE + start_script]
    with subprocess.Popen(
        command, cwd=tmp_path, env=project.env, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(line.strip() for line in server.stdout if line.startswith("http://"))
            run_labeling_loop(ReviewSession(url, true_labels))
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
    command = ["bash", "-ec", "".join(later_scripts)]
    subprocess.run(command, cwd=project.path, env=project.env, check=True)

    assert len(pd.read_parquet(tmp_path / "predictions.parquet")) == len(true_labels) - 340
    assert (tmp_path / "model.onnx").exists()
    monkeypatch.chdir(project.path)
    namespace = {}
    exec("".join(find_code_blocks("python")), namespace)
    labels = namespace["labels"]
    assert len(labels) == len(true_labels) - 90
    assert (labels["label"] == labels["sample_id"].map(true_labels)).mean() > 0.9
