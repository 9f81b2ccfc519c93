"""Wall-clock time of whole commands, including start-up."""

import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import plain, synthetic_data
from benchmarks.runner import PATHS, Runner
from benchmarks.timing import measure_best_times, measure_module, measure_python, run_in_subprocess
from ups.artifacts.tables import read_table
from ups.config.yaml_file import read_params
from ups.project.overrides import Overrides
from ups.project.preset import Preset
from ups.runtime.threads import get_thread_count
from ups.storage.files import remove_path

SNAKEMAKE = "snakemake --cores all"
FRONT_ENDS = (SNAKEMAKE, "dvc repro")
FIRST_RELEASE_COMMIT = "abc5d1e"


def time_command(command: str, rounds: int = 1) -> float:
    return min(measure_module(command)[0] for _ in range(rounds))


def time_torch_import() -> float:
    return min(measure_python("-c", "import torch")[0] for _ in range(3))


def format_duration(label: str, seconds: float, import_seconds: float) -> str:
    return f"{label}, {seconds:.1f} s: {seconds / import_seconds:.1f}x `import torch`"


def measure_jpegs() -> Iterator[str]:
    rng = np.random.default_rng(0)
    paths = [Path(f"in/{index % 2}/{index}.jpg") for index in range(32)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(rng.integers(256, size=(300, 400, 3), dtype=np.uint8))
        image.resize((4000, 3000)).save(path, quality=90)
    runner = Runner(Preset.load("frozen").build_params({"data.path": "in", "decode.size": 224}))

    def run_stages() -> None:
        remove_path(PATHS.work)
        runner.run("scan", "decode")

    rate = len(paths) / measure_best_times(run_stages)[0]
    baseline_rate = len(paths) / run_in_subprocess(plain.time_jpegs, paths, 224)
    megabytes = paths[0].stat().st_size / 1e6
    yield (
        f"{rate:.1f} files/s of {megabytes:.1f} MB, "
        f"plain {baseline_rate:.1f}: {rate / baseline_rate:.1f}x"
    )

    def decode_draft(path: Path) -> None:
        with Image.open(path) as image:
            image.draft(None, (224, 224))
            image.load()

    with ThreadPoolExecutor(get_thread_count()) as pool:
        max_rate = len(paths) / measure_best_times(lambda: list(pool.map(decode_draft, paths)))[0]
    yield f"libjpeg alone, at 1/8 scale, {max_rate:.1f} files/s: {max_rate / baseline_rate:.1f}x"


def measure_pipeline() -> Iterator[str]:
    pixels = synthetic_data.create_pixels(1200)
    labeled_count = 200
    step_count = 16
    overrides = synthetic_data.save_arrays(pixels, np.arange(len(pixels)) % 10, labeled_count)
    overrides |= {"generations": 2, "train.steps": step_count}
    synthetic_data.enter_project("paper-cifar10", overrides)
    seconds = time_command(f"{SNAKEMAKE} gen1")  # the work that the plain script does too
    delivery_seconds = time_command(SNAKEMAKE)
    labeled_pixels, pool_pixels = np.split(pixels, [labeled_count])
    baseline = run_in_subprocess(plain.time_pipeline, labeled_pixels, pool_pixels, 2, step_count)
    for label, total in (("generations", seconds), ("with delivery", seconds + delivery_seconds)):
        yield f"{label}, {total:.0f} s, plain {baseline:.0f} s: {baseline / total:.1f}x"


def time_reruns(sample_count: int, overrides: Overrides) -> dict[str, float]:
    """Time a threshold change and new labels through each front end, on 768-wide features."""
    overrides = synthetic_data.write_embeddings(sample_count, 10, 768) | overrides
    synthetic_data.enter_project("frozen", overrides)
    durations = {f"first run on {sample_count:,} samples": time_command(SNAKEMAKE)}
    samples = read_table(PATHS.labels)[0].slice(0, 40).to_pylist()
    for index, command in enumerate(FRONT_ENDS):
        Runner(read_params(PATHS.params)).update_params({"select.tau_p": 0.8 + index / 10})
        durations[f"new tau_p, {command}"] = time_command(command)
        rows = (f"{sample['sample_id']},{sample['positive'][0]}\n" for sample in samples[index::2])
        table_path = PATHS.corrections / f"{index}.csv"
        table_path.write_text("sample_id,label\n" + "".join(rows))
        durations[f"20 new labels, {command}"] = time_command(command)
        durations[f"nothing to do, {command}"] = time_command(command, rounds=2)
    return durations


def format_durations(durations: dict[str, float]) -> Iterator[str]:
    import_seconds = time_torch_import()
    yield f"import torch, {import_seconds:.1f} s"
    for label, seconds in durations.items():
        yield format_duration(label, seconds, import_seconds)


def time_first_release() -> float:
    """Return the seconds for a new tau_p in release 0.1.0's own `threshold` case."""
    directory = Path("release").resolve()
    subprocess.run(["git", "clone", "-qn", Path(__file__).parents[1], directory], check=True)
    subprocess.run(["git", "checkout", "-q", FIRST_RELEASE_COMMIT], cwd=directory, check=True)
    output = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.speed", "threshold"],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": str(directory)},
        text=True,
    )
    return float(output.split()[-2])


def measure_rerun() -> Iterator[str]:
    return format_durations(time_reruns(1200, {}))


def measure_threshold() -> Iterator[str]:
    baseline = time_first_release()
    durations = time_reruns(50_000, {"generations": 5})  # as in that release's case
    yield from format_durations(durations)
    ratio = baseline / durations[f"new tau_p, {SNAKEMAKE}"]
    yield f"new tau_p in release 0.1.0, {SNAKEMAKE}, {baseline:.0f} s: {ratio:.1f}x as long"


def measure_idle() -> Iterator[str]:
    yield f"ups --help, {time_command('ups.cli.main --help', rounds=3):.2f} s"
    synthetic_data.enter_project(
        "frozen", synthetic_data.write_embeddings(1000, 10, 16) | {"generations": 20}
    )
    time_command(SNAKEMAKE)
    import_seconds = time_torch_import()
    for command in FRONT_ENDS:
        seconds = time_command(command, rounds=2)
        yield format_duration(f"{command} after 20 generations", seconds, import_seconds)


def measure_million() -> Iterator[str]:
    synthetic_data.enter_project(
        "frozen", synthetic_data.write_embeddings(1_000_000, 100, 16) | {"infer.passes": 2}
    )
    runner = Runner(read_params(PATHS.params))
    runner.prepare_data()
    runner.run("train", generation=0)
    command = "stages.{} --seed=0 --generation=0"
    yield "infer, {:.0f} s in {:.1f} GB".format(*measure_module(command.format("infer")))
    table_path = PATHS.get_generation_paths(0, 0).uncertainty
    script = f"import pandas; pandas.read_parquet('{table_path}')"
    read_seconds = min(measure_python("-c", script)[0] for _ in range(3))
    yield f"pandas reads the table in {read_seconds:.1f} s"
    for stage in ("select", "evaluate"):
        seconds, memory = min(measure_module(command.format(stage)) for _ in range(3))
        yield f"{stage}, {seconds:.1f} s in {memory:.1f} GB: {seconds / read_seconds:.1f}x the read"


CASES = [
    measure_jpegs,
    measure_pipeline,
    measure_rerun,
    measure_threshold,
    measure_idle,
    measure_million,
]
