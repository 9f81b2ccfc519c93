"""Accuracy and speed on one GPU, with no DVC, Snakemake or network access.

    python -m benchmarks.gpu CIFAR10.npz [--authors CHECKOUT]

The archive holds x_train, y_train, x_test and y_test. docs/training.md describes the output.
"""

import argparse
import os
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.runner import Runner
from benchmarks.timing import measure_best_times, run_in_subprocess
from benchmarks.trainers import ArrayDataset, create_preset_trainer
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_json
from ups.config.infer import InferConfig
from ups.inference.mc_dropout import MCDropoutPredictor
from ups.models.device import initialize_stage_compute
from ups.project.overrides import Overrides, parse_assignments
from ups.project.preset import Preset
from ups.runtime.threads import get_thread_count
from ups.selection.arrays import select_pseudo_labels
from ups.training.cuda_graph import WARMUP_CALL_COUNT
from ups.training.trainer import Trainer

LARGE_POOL_SIZE = 10**7  # for which inference is compiled


def report_accuracy(preset: str, overrides: Overrides, seed: int) -> None:
    """Run the stages from `check` to the last `evaluate` in the working directory."""
    start_time = time.perf_counter()
    runner = Runner(Preset.load(preset).build_params(overrides | {"seeds": [seed]}))
    runner.prepare_data(seed)
    print(f"accuracy: prepared after {time.perf_counter() - start_time:.0f} s", flush=True)
    for generation in range(len(runner.params["generations"])):
        runner.run("train", "infer", "select", "evaluate", seed=seed, generation=generation)
        metrics = read_json(ProjectPaths(Path()).get_generation_paths(seed, generation).metrics)
        print(
            f"accuracy: {preset}, seed {seed}, generation {generation}: "
            f"{metrics['test']['accuracy']:.2%} after {time.perf_counter() - start_time:.0f} s",
            flush=True,
        )


def measure_training_rate(trainer: Trainer, step_count: int) -> float:
    """Return images per second after compilation and capture, including the host's sampling."""

    def run_steps(count: int = step_count) -> None:
        for step_index in range(count):
            trainer.run_step(step_index)

    run_steps(WARMUP_CALL_COUNT + 1)
    return step_count * trainer.spec.train.batch_size / measure_best_times(run_steps, rounds=2)[0]


def report_speed(data_path: Path, authors_checkout: Path | None, step_count: int) -> None:
    with np.load(data_path) as arrays:
        images = arrays["x_train"]
        labels = arrays["y_train"].ravel()
    dataset = ArrayDataset(images, np.eye(labels.max() + 1, dtype=np.int8)[labels], len(images))
    compute = initialize_stage_compute("auto", get_thread_count())

    trainer = create_preset_trainer("cifar10-gpu", dataset, compute, compile=True)
    rate = measure_training_rate(trainer, step_count)
    print(f"speed: fast-deep, training: {rate:,.0f} images/s", flush=True)

    trainer = create_preset_trainer("paper-cifar10", dataset, compute, compile=True)
    training_rate = measure_training_rate(trainer, step_count)
    config = InferConfig(views=1, temperature=2)
    predictor = MCDropoutPredictor(trainer.network, trainer.spec, config, compute)

    def score_and_select() -> None:
        scores = predictor.score(images)
        select_pseudo_labels(scores["mean"], scores["var"])

    def measure_inference_rate() -> float:
        return len(images) / measure_best_times(score_and_select, rounds=3)[0]

    eager_rate = measure_inference_rate()
    predictor.compile_if_worthwhile(LARGE_POOL_SIZE)
    compiled_rate = measure_inference_rate()
    training_baseline = inference_baseline = None
    if authors_checkout:
        from benchmarks.gpu_authors import measure_authors_code

        training_baseline, inference_baseline = run_in_subprocess(
            measure_authors_code, authors_checkout, images, labels, step_count
        )
    for name, rate, baseline in (
        ("training", training_rate, training_baseline),
        ("10 passes", eager_rate, inference_baseline),
        ("10 passes, compiled", compiled_rate, inference_baseline),
    ):
        comparison = f", authors' code {baseline:,.0f}: {rate / baseline:.1f}x" if baseline else ""
        print(f"speed: CNN-13, {name}: {rate:,.0f} images/s{comparison}", flush=True)


def main() -> None:
    def resolve_path(text: str) -> Path:
        return Path(text).resolve(strict=True)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=resolve_path)
    parser.add_argument("--authors", type=resolve_path, help="a checkout of nayeemrizve/ups")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--preset", default="cifar10-gpu")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timed-steps", type=int, default=200)
    options = parser.parse_args()
    print(f"torch {torch.__version__} on ", end="")
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "a CPU", flush=True)
    with TemporaryDirectory() as directory, chdir(directory):
        # An empty cache, unless the caller names one, so that the time includes compilation.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path(directory, "compiled")))
        if options.only != "speed":
            overrides = parse_assignments(options.set) | {"data.path": str(options.data)}
            report_accuracy(options.preset, overrides, options.seed)
        if options.only != "accuracy":
            report_speed(options.data, options.authors, options.timed_steps)


if __name__ == "__main__":
    main()
