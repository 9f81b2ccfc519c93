"""The speed of training, inference and feature extraction on a CPU. See also benchmarks.gpu."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from benchmarks import plain
from benchmarks.runner import Runner
from benchmarks.timing import measure_best_times, run_in_subprocess
from benchmarks.trainers import create_preset_trainer, create_random_dataset
from ups.artifacts.paths import ProjectPaths
from ups.config.infer import InferConfig
from ups.features.extractor import FeatureExtractor
from ups.inference.mc_dropout import MCDropoutPredictor
from ups.models.device import ComputeContext, initialize_stage_compute
from ups.project.preset import Preset
from ups.runtime.threads import get_thread_count

DATASET = create_random_dataset(1024)


def format_comparison(
    image_count: int, seconds: float, baseline_seconds: float, compute: ComputeContext
) -> str:
    return (
        f"{image_count / seconds:,.1f} images/s on {compute}, "
        f"plain {image_count / baseline_seconds:,.1f}: {baseline_seconds / seconds:.1f}x"
    )


def measure_cnn13() -> Iterator[str]:
    rows = DATASET.rows[: plain.BATCH_SIZE]
    native = initialize_stage_compute("cpu", get_thread_count())
    baseline_step_seconds, baseline_score_seconds = run_in_subprocess(plain.time_cnn13, rows)
    for compute in dict.fromkeys([native, replace(native, dtype=torch.float32)]):
        trainer = create_preset_trainer("paper-cifar10", DATASET, compute)
        (seconds,) = measure_best_times(partial(trainer.run_step, 0), rounds=4)
        yield f"training, {format_comparison(len(rows), seconds, baseline_step_seconds, compute)}"
        predictor = MCDropoutPredictor(trainer.network, trainer.spec, InferConfig(views=1), compute)
        (seconds,) = measure_best_times(partial(predictor.score, rows), rounds=2)
        yield f"10 passes, {format_comparison(len(rows), seconds, baseline_score_seconds, compute)}"


def measure_default_network() -> Iterator[str]:
    compute = initialize_stage_compute("cpu", get_thread_count())
    trainer = create_preset_trainer("cifar10", DATASET, compute)
    rows, _ = trainer.read_batch(0)

    def run_optimizers() -> None:
        for parameter in trainer.network.parameters():
            parameter.grad = torch.ones_like(parameter)
        for optimizer in trainer.step.optimizers:
            optimizer.step()

    augment = partial(trainer.step.augmentation, rows)
    step_seconds, *overheads = measure_best_times(
        partial(trainer.run_step, 0), augment, run_optimizers, rounds=20
    )
    yield (
        f"training, {len(rows) / step_seconds:,.0f} images/s; "
        f"augmentation and optimizer take {sum(overheads) / step_seconds:.0%}"
    )
    predictors = [
        MCDropoutPredictor(trainer.network, trainer.spec, config, compute)
        for config in (InferConfig(), InferConfig(passes=1, views=1, dropout=False))
    ]
    seconds, single_pass_seconds = measure_best_times(
        *(partial(predictor.score, DATASET.rows) for predictor in predictors)
    )
    yield (
        f"10 passes, {len(DATASET.rows) / seconds:,.0f} images/s, "
        f"the cost of {seconds / single_pass_seconds:.1f} plain passes"
    )


def measure_features() -> Iterator[str]:
    compute = initialize_stage_compute("cpu", get_thread_count())
    backbone_directory = ProjectPaths(Path.cwd()).backbone
    for size, image_count in ((98, 54), (224, 16)):
        overrides = {"model.layers": [], "model.input_size": size}
        Runner(Preset.load("frozen").build_params(overrides)).run("backbone")
        rows = DATASET.rows[:image_count]
        (seconds,) = measure_best_times(
            partial(FeatureExtractor(backbone_directory, compute), rows), rounds=2
        )
        baseline_seconds = run_in_subprocess(plain.time_features, rows, backbone_directory)
        yield f"{size} px, {format_comparison(len(rows), seconds, baseline_seconds, compute)}"


CASES = [measure_cnn13, measure_default_network, measure_features]
