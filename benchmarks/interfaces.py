"""Start-up and scaling of the commands, the stages and the API, on many small images."""

from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import label_files
from benchmarks.commands import time_torch_import
from benchmarks.runner import Runner
from benchmarks.timing import measure_module, measure_python
from ups.config.yaml_file import read_params

SAMPLE_COUNTS = (10_000, 100_000)
LABELED_COUNT = 100
SMALL_BATCH_SIZE = 20
INIT_OPTIONS = "--preset scratch --generations 1 --set train.steps=20 --set model.width=8"
COMMANDS = {
    "status": "status",
    f"predict {SMALL_BATCH_SIZE} files": "predict ../batch --out batch.csv",
    "predict all": "predict {images} --out all.parquet",
    "export label-studio": "export --format label-studio",
    "export cvat": "export --format cvat",
    "export imagefolder": "export --format imagefolder",
}
API_SCRIPTS = {
    "read_labels": "import ups; ups.Project('.').read_labels()",
    "predict an array": "import numpy, ups; "
    "ups.Predictor.load('data/final').predict(numpy.load('data/prepared/pixels.npy'))",
}


def write_images(directory: Path, count: int) -> label_files.Labels:
    """Write JPEG files of 16 px, and return a label for each."""
    rng = np.random.default_rng(count)
    directory.mkdir()
    for index in range(count):
        pixels = rng.integers(256, size=(16, 16, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(directory / f"{index}.jpg")
    return [(f"{index}.jpg", ("cat", "dog")[index % 2]) for index in range(count)]


def measure_project(count: int) -> Iterator[tuple[str, tuple[float, float]]]:
    """Yield the name, seconds and peak memory of each interface, in a project of `count` files."""
    images = Path(f"images{count}").resolve()
    labels = write_images(images, count)
    table_path = label_files.write_csv(labels[:LABELED_COUNT])
    command = f"init project{count} --data {images} --labels {table_path} {INIT_OPTIONS}"
    yield "init", measure_module(f"ups.cli.main {command}")
    with chdir(f"project{count}"):
        runner = Runner(read_params(Path("params.yaml")))
        runner.run("check", "scan")
        yield "decode, with near-duplicate grouping", measure_module("stages.decode")
        runner.run_all()
        for name, command in COMMANDS.items():
            yield name, measure_module(f"ups.cli.main {command.format(images=images)}")
        for name, script in API_SCRIPTS.items():
            yield name, measure_python("-c", script)
        for name, write_labels in label_files.WRITERS.items():
            runner.update_params({"data.labels": str(write_labels(labels))})
            yield f"scan, with all labels from {name}", measure_module("stages.scan")


def measure_interfaces() -> Iterator[str]:
    yield f"import torch: {time_torch_import():.1f} s"
    yield f"import ups: {measure_python('-c', 'import ups')[0]:.2f} s"
    write_images(Path("batch"), SMALL_BATCH_SIZE)
    for count in SAMPLE_COUNTS:
        for name, (seconds, memory) in measure_project(count):
            yield f"{count:,} files, {name}: {seconds:.1f} s in {memory:.2f} GB"


CASES = [measure_interfaces]
