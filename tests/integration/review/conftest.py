import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from starlette.testclient import TestClient

from benchmarks.review_project import deliver_synthetic_scores
from ups.artifacts.paths import ProjectPaths
from ups.review.app import create_app
from ups.review.service import ReviewService

TOKEN = "test-token"
SERVER_SCRIPT = """
import pathlib, sys
from ups.review.server import serve_project
sys.modules["torch"] = None  # importing it now fails
serve_project(pathlib.Path(), open_browser=False, on_ready=lambda url: print(url, flush=True))
"""


class ReviewClient:
    """Calls the API of a new server for the project in the working directory."""

    def __init__(self):
        self.service = ReviewService(ProjectPaths(Path.cwd()))
        self.http = TestClient(create_app(self.service, TOKEN), "http://127.0.0.1:8000")

    def get(self, path, **parameters):
        return self.http.get(f"/api/{path}", params=parameters | {"token": TOKEN})

    def post(self, path, **body):
        return self.http.post(f"/api/{path}", params={"token": TOKEN}, json=body)

    def get_state(self):
        return self.get("state").raise_for_status().json()

    def list_samples(self, view, **parameters):
        response = self.get("samples", view=view, **{"limit": 500} | parameters)
        return response.raise_for_status().json()["samples"]

    def save_labels(self, view, sample, labels):
        change = {"sample_id": sample["sample_id"], "labels": labels, "expected": sample["label"]}
        return self.post("labels", view=view, changes=[change])


def read_review_rows():
    """Return review.csv as {sample_id: (label cell, origin)}."""
    path = Path("data/corrections/review.csv")
    if not path.exists():
        return {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row[0]: tuple(row[1:]) for row in list(csv.reader(file))[1:]}


@pytest.fixture
def create_review_project(project):
    """Write 90 images of 60 x 40 pixels, label 24 of them, and run the stages."""

    def create(task="single", classes=("cat", "dog", "fox"), prefix="photo"):
        rng = np.random.default_rng(0)
        Path("photos").mkdir()
        names = [f"{prefix}{index:02}.png" for index in range(90)]
        for name in names:
            Image.fromarray(rng.integers(256, size=(40, 60, 3), dtype=np.uint8)).save(
                f"photos/{name}"
            )
        project.update_params({"data.path": "photos", "data.task": task, "decode.size": 16})
        project.update_params({"deliver.label_next": 40, "deliver.estimated_precision": 0.36})
        with Path("data/labels/labels.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["file", "label"])
            for index, name in enumerate(names[:24]):
                label = classes[index % len(classes)]
                writer.writerow([name, label if task == "single" else json.dumps([label])])
        deliver_synthetic_scores(project)

    return create


@pytest.fixture
def client(create_review_project):
    create_review_project()
    return ReviewClient()


@pytest.fixture
def start_server():
    """Start `serve_project` in a process, and return the process and its URL."""
    processes = []

    def start():
        command = [sys.executable, "-c", SERVER_SCRIPT]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return processes[-1], processes[-1].stdout.readline().strip()

    yield start
    for process in processes:
        process.kill()
        process.communicate()
