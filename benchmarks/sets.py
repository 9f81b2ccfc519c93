"""Public datasets as arrays, and the harder pools that are derived from them."""

from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow.compute as pc

from benchmarks.runner import Runner
from ups.artifacts.backbone import METADATA_FILE_NAME
from ups.artifacts.labels import LabelSpace
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_array, read_json, read_table
from ups.project.initial_config import build_initial_config

# The CIFAR-100 classes that are neither animals nor vehicles.
OOD_CLASSES = """
    apple baby bed bottle bowl boy bridge can castle chair clock cloud couch cup forest girl house
    keyboard lamp man maple_tree mountain mushroom oak_tree orange orchid palm_tree pear pine_tree
    plain plate poppy road rose sea skyscraper sunflower sweet_pepper table telephone television
    tulip wardrobe willow_tree woman
"""


@dataclass(frozen=True)
class ArrayDataset:
    """A single-label dataset. Training samples are in a fixed random order; -1 is no label."""

    classes: list[str]
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    @classmethod
    def load(cls, data_path: Path, work_directory: Path, *, as_features: bool) -> Self:
        """Load pixels, or the default backbone's pooled output. `work_directory` caches them."""
        work_directory.mkdir(parents=True, exist_ok=True)
        paths = ProjectPaths(work_directory)
        with chdir(work_directory):
            preset = "frozen" if as_features else "scratch"
            runner = Runner(build_initial_config(preset, {"data.path": str(data_path)}).params)
            runner.run("scan", "decode", "backbone", "features")
        table, metadata = read_table(paths.labels)
        x = read_array(paths.features if as_features else paths.pixels)
        if as_features:
            x = x[:, : read_json(paths.backbone / METADATA_FILE_NAME)["width"]]
        table = table.take(np.random.default_rng(0).permutation(len(table)))
        space = LabelSpace.from_metadata(metadata)
        test_mask = pc.equal(table["split"], "test").to_numpy()
        x = x[table["row"].to_numpy()]
        y = space.encode_classes(pc.list_flatten(table["positive"]))
        return cls(space.classes, x[~test_mask], y[~test_mask], x[test_mask], y[test_mask])

    def save(self, path: Path) -> None:
        """Write a .npz file that `data.path` accepts."""
        arrays = {name: value for name, value in vars(self).items() if name != "classes"}
        np.savez(path, allow_pickle=False, **arrays)

    def select_training_rows(self, rows: np.ndarray | slice) -> Self:
        return replace(self, x_train=self.x_train[rows], y_train=self.y_train[rows])

    def make_long_tailed(self) -> Self:
        """Subsample the training classes geometrically, from all of the first to 1% of the last."""
        sizes = np.bincount(self.y_train) * np.geomspace(1, 0.01, len(self.classes))
        rows = [
            np.flatnonzero(self.y_train == label)[: round(size)] for label, size in enumerate(sizes)
        ]
        return self.select_training_rows(np.concatenate(rows))

    def add_ood_samples(self, cifar100: Self, count: int) -> Self:
        """Append `count` unlabelled samples of OOD_CLASSES."""
        ood_mask = np.isin(cifar100.classes, OOD_CLASSES.split())[cifar100.y_train]
        x_train = np.concatenate([self.x_train, cifar100.x_train[ood_mask][:count]])
        return replace(self, x_train=x_train, y_train=np.append(self.y_train, np.full(count, -1)))
