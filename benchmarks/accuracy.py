"""Accuracy on full public datasets: python -m benchmarks.accuracy DATA WORK [CASE...]

DATA contains cifar10, cifar100, fashion.npz, voc and ucf, in any format that `ups init` reads.
CASE is a prefix of the names to run. docs/results.md has the results.
"""

import argparse
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import fixmatch
from benchmarks.runner import Runner
from benchmarks.sets import ArrayDataset
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_json
from ups.metrics.splits import METRIC_NAMES
from ups.project.initial_config import build_initial_config
from ups.project.overrides import Overrides
from ups.project.preset import Preset

Metrics = dict[str, float]
PATHS = ProjectPaths(Path())  # each case changes into its project directory
SUBSET_SIZE = 15_000  # training samples, for cases that need several runs
SHORT_SCHEDULE: Overrides = {"infer.views": 1} | {  # 30% of the steps of `cifar10`
    f"generations.{generation}.train.steps": step_count
    for generation, step_count in enumerate((420, 750, 1500, 2400))
}


class Benchmark:
    """The cases. Each is a function of the seed."""

    def __init__(self, data_directory: Path, work_directory: Path) -> None:
        self.data_directory = data_directory
        self.work_directory = work_directory

    def list_cases(self) -> dict[str, Callable[[int], Metrics]]:
        frozen = partial(self.run_arrays, "frozen")
        scratch = partial(self.run_arrays, "scratch")
        cifar10 = partial(self.run_arrays, "cifar10", "cifar10")
        return {
            **{f"frozen-cifar10-{n}": partial(frozen, "cifar10", n) for n in (40, 250, 4000)},
            **{f"frozen-cifar100-{n}": partial(frozen, "cifar100", n) for n in (400, 2500)},
            "frozen-tail-10%": partial(frozen, "cifar10", 0.1, is_long_tailed=True),
            "frozen-tail-15-each": partial(frozen, "cifar10", 150, is_long_tailed=True),
            "frozen-ood": self.run_with_ood_samples,
            "frozen-flipped": self.run_with_flipped_labels,
            "voc-2%": partial(self.run_directory, "voc2007", "voc", 0.02),
            "voc-10%": partial(self.run_directory, "voc2007", "voc", 0.1),
            "ucf-20%": partial(self.run_directory, "ucf101", "ucf", 0.2),
            "scratch-cifar10-4000": partial(
                cifar10, 4000, overrides={"generations": 5, "train.mixup": 0}
            ),
            "scratch-cifar10-1000": partial(
                cifar10, 1000, overrides={"generations": 5, "train.mixup": 0.5}
            ),
            "scratch-tail-10%": partial(scratch, "cifar10", 0.1, is_long_tailed=True),
            "scratch-fashion-250": partial(scratch, "fashion.npz", 250),
            "scratch-cifar10-short": partial(cifar10, 4000, overrides=SHORT_SCHEDULE),
            "scratch-cifar10-long": partial(self.run_arrays, "cifar10-long", "cifar10", 4000),
            # These step counts match the arithmetic of the two cases above, including their
            # scoring, if 80% of the baseline's predictions are confident.
            "fixmatch-cifar10-short": partial(self.run_fixmatch, "cifar10", SHORT_SCHEDULE, 4400),
            "fixmatch-cifar10-long": partial(self.run_fixmatch, "cifar10-long", {}, 18_000),
        }

    def load_dataset(self, name: str, preset: str) -> ArrayDataset:
        as_features = preset == "frozen"
        directory = self.work_directory / f"{name}-{'features' if as_features else 'pixels'}"
        return ArrayDataset.load(self.data_directory / name, directory, as_features=as_features)

    @contextmanager
    def enter_project(
        self, dataset: ArrayDataset, preset: str, overrides: Overrides
    ) -> Iterator[Runner]:
        directory = self.work_directory / "arrays"
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        with chdir(directory):
            dataset.save(Path("in.npz"))
            yield Runner(build_initial_config(preset, overrides | {"data.path": "in.npz"}).params)

    def run_arrays(
        self,
        preset: str,
        name: str,
        keep_labels: float,
        seed: int,
        *,
        is_long_tailed: bool = False,
        overrides: Overrides | None = None,
    ) -> Metrics:
        dataset = self.load_dataset(name, preset)
        if is_long_tailed:
            dataset = dataset.make_long_tailed()
        overrides = (overrides or {}) | {"data.keep_labels": keep_labels}
        with self.enter_project(dataset, preset, overrides) as runner:
            return run_generations(runner, seed)

    def run_directory(self, preset: str, name: str, keep_labels: float, seed: int) -> Metrics:
        overrides = {"data.path": str(self.data_directory / name), "data.keep_labels": keep_labels}
        (self.work_directory / name).mkdir(exist_ok=True)
        with chdir(self.work_directory / name):
            return run_generations(Runner(Preset.load(preset).build_params(overrides)), seed)

    def run_fixmatch(
        self, preset: str, overrides: Overrides, step_count: int, seed: int
    ) -> Metrics:
        dataset = self.load_dataset("cifar10", preset)
        with self.enter_project(dataset, preset, overrides) as runner:
            generation = runner.params["generations"][-1]["id"]
            runner.prepare_data(seed)
            fixmatch.write_fixmatch_model(seed, generation, step_count)
            runner.run("infer", "select", "evaluate", seed=seed, generation=generation)
            return read_json(PATHS.get_generation_paths(seed, generation).metrics)["test"]

    def run_with_ood_samples(self, seed: int) -> Metrics:
        """30% of the pool belongs to no class."""
        dataset = self.load_dataset("cifar10", "frozen").select_training_rows(slice(SUBSET_SIZE))
        ood_count = round((SUBSET_SIZE - 250) * 3 / 7)
        dataset = dataset.add_ood_samples(self.load_dataset("cifar100", "frozen"), ood_count)
        with self.enter_project(dataset, "frozen", {"data.keep_labels": 250}) as runner:
            metrics = run_generations(runner, seed)
            runner.run_delivery(seed)
            labels = read_delivered_table(PATHS.final.labels)
        accepted_mask = labels["accepted"].to_numpy()
        return metrics | {
            "OOD among accepted": np.mean(labels.index[accepted_mask] >= SUBSET_SIZE),
            "inliers accepted": accepted_mask[labels.index < SUBSET_SIZE].mean(),
        }

    def run_with_flipped_labels(self, seed: int) -> Metrics:
        """800 of 4,000 labels are wrong."""
        dataset = self.load_dataset("cifar10", "frozen").select_training_rows(slice(SUBSET_SIZE))
        rng = np.random.default_rng(seed)
        labels = np.where(np.arange(SUBSET_SIZE) < 4000, dataset.y_train, -1)
        flipped_indices = rng.permutation(4000)[:800]
        labels[flipped_indices] = (labels[flipped_indices] + rng.integers(1, 10, 800)) % 10
        with self.enter_project(replace(dataset, y_train=labels), "frozen", {}) as runner:
            metrics = run_generations(runner, seed)
            runner.run_delivery(seed)
            top_indices = read_delivered_table(PATHS.final.label_issues).index[:400]
        return metrics | {"flipped in top 400": top_indices.isin(flipped_indices).mean()}


def read_delivered_table(path: Path) -> pd.DataFrame:
    """Read a CSV file of data/final, indexed by the samples' rows in `x_train`."""
    table = pd.read_csv(path)
    return table.set_index(table["sample_id"].str.removeprefix("train/").astype(int))


def run_generations(runner: Runner, seed: int) -> Metrics:
    """Run all generations, and return the test metrics of the first and the last."""
    runner.prepare_data(seed)
    runner.run_generations(seed)
    results = {}
    for prefix, generation in (("first", 0), ("last", len(runner.params["generations"]) - 1)):
        metrics = read_json(PATHS.get_generation_paths(seed, generation).metrics)
        for name in METRIC_NAMES.keys() & metrics["test"].keys():
            results[f"{prefix} {name}"] = metrics["test"][name]
        if generation == 0 and (plain_errors := metrics["pseudo"].get("half_errors_plain")):
            results["errors saved"] = 1 - metrics["pseudo"]["half_errors"] / plain_errors
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", default=[""])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(options.data.resolve(), options.work.resolve())
    for name, run_case in benchmark.list_cases().items():
        if name.startswith(tuple(options.cases)):
            start_time = time.monotonic()
            with (options.work / f"{name}.log").open("w") as log, redirect_stdout(log):
                runs = 100 * pd.DataFrame(map(run_case, range(options.seeds)))
            cells = (f"{key} {runs[key].mean():.2f} ± {runs[key].std():.2f}" for key in runs)
            seconds = (time.monotonic() - start_time) / options.seeds
            print(f"{name}: {', '.join(cells)}; {seconds:.0f} s a seed", flush=True)


if __name__ == "__main__":
    main()
