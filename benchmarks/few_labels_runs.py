"""In-memory runs of the `frozen` preset on a set of features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ups.artifacts.backbone import METADATA_FILE_NAME, FeatureBlock, list_feature_blocks
from ups.artifacts.class_embeddings import ClassEmbeddings, read_class_embeddings
from ups.artifacts.labels import LabelSpace
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_array, read_json, read_table
from ups.heads.feature_map import MAX_ANCHOR_COUNT, Encoding, fit_feature_map
from ups.heads.supervised import EncodedSamples
from ups.inference.crossfit import CrossFit, KnownLabels, cross_fit_head
from ups.inference.self_training import Scores, SelfTraining, parse_generation_configs
from ups.project.overrides import Overrides
from ups.project.preset import Preset

MIN_LABELS_PER_CLASS = 2


@dataclass
class FeatureSet:
    """Features in random order, with the true targets of every row."""

    name: str
    space: LabelSpace
    features: np.ndarray
    block_widths: list[int]
    targets: np.ndarray  # int8; single-label rows hold one 1, and tags are 1, -1 or 0 for unknown
    block_names: list[str] | None = None
    class_embeddings: ClassEmbeddings | None = None

    @cached_property
    def samples(self) -> EncodedSamples:
        """The encoded features. The feature map is that of a run with at most 512 labels."""
        features = self.features.astype(np.float32)
        anchor_rows = np.arange(min(len(features), MAX_ANCHOR_COUNT))
        names = self.block_names or [""] * len(self.block_widths)
        blocks = list(map(FeatureBlock, names, self.block_widths))
        feature_map = fit_feature_map(
            features[anchor_rows], blocks, self.space, 0, self.class_embeddings
        )
        random_draw_mask = np.ones(len(features), bool)
        return EncodedSamples(
            feature_map,
            feature_map.encode(features),
            anchor_rows,
            random_draw_mask,
            self.space.is_single_label,
        )

    @property
    def encoding(self) -> Encoding:
        return self.samples.encoding

    def draw_labeled_mask(self, label_count: int, seed: int) -> np.ndarray:
        """Draw `label_count` rows at random, including MIN_LABELS_PER_CLASS of each class."""
        order = np.random.default_rng(seed).permutation(len(self.targets))
        positive_mask = self.targets[order] > 0
        is_required = (positive_mask & (positive_mask.cumsum(0) <= MIN_LABELS_PER_CLASS)).any(1)
        labeled_mask = np.zeros(len(order), bool)
        labeled_mask[order[np.argsort(~is_required, kind="stable")[:label_count]]] = True
        return labeled_mask


def load_feature_sets(directory: Path) -> list[FeatureSet]:
    """Load each .npz file and each project in `directory`, in name order."""
    return [
        load_feature_file(path) if path.suffix == ".npz" else load_project_features(path)
        for path in sorted(directory.iterdir())
        if path.suffix == ".npz" or (path / "params.yaml").exists()
    ]


def load_feature_file(path: Path) -> FeatureSet:
    """Load the arrays `x`, in random order, and `y`, class names or a matrix of tag targets.

    `block_names` and `block_widths` are optional, as are `class_embeddings`, in the order of the
    sorted classes, with the name of their block in `class_embedding_block`.
    """
    arrays = dict(np.load(path))
    x = arrays["x"]
    widths = arrays.get("block_widths", x.shape[1:])
    blocks = list(map(FeatureBlock, map(str, arrays.get("block_names", [""])), map(int, widths)))
    embeddings = None
    if "class_embeddings" in arrays:
        block_name = str(arrays["class_embedding_block"])
        embeddings = ClassEmbeddings(block_name, arrays["class_embeddings"])
    if arrays["y"].ndim == 2:
        space = LabelSpace("multi", arrays["classes"].tolist())
        targets = arrays["y"].astype(np.int8)
    else:
        classes, labels = np.unique(arrays["y"], return_inverse=True)
        space = LabelSpace("single", list(map(str, classes)))
        targets = np.eye(len(classes), dtype=np.int8)[labels]
    return _create_feature_set(path.stem, space, x, blocks, targets, embeddings)


def load_project_features(root: Path) -> FeatureSet:
    """Load the labelled samples of a project whose features stage has run."""
    paths = ProjectPaths(root)
    table, metadata = read_table(paths.labels)
    space = LabelSpace.from_metadata(metadata)
    targets = space.encode_targets(table)
    indices = np.random.default_rng(0).permutation(np.flatnonzero(targets.any(1)))
    pixels = read_array(paths.pixels)
    features = pixels if pixels.ndim == 2 else read_array(paths.features)
    blocks = list_feature_blocks(read_json(paths.backbone / METADATA_FILE_NAME), pixels.shape[1:])
    rows = table["row"].to_numpy()[indices]
    embeddings = read_class_embeddings(paths.class_embeddings)
    return _create_feature_set(
        root.name, space, features[rows], blocks, targets[indices], embeddings
    )


def _create_feature_set(
    name: str,
    space: LabelSpace,
    features: np.ndarray,
    blocks: list[FeatureBlock],
    targets: np.ndarray,
    class_embeddings: ClassEmbeddings | None,
) -> FeatureSet:
    widths = [block.width for block in blocks]
    names = [block.name for block in blocks]
    return FeatureSet(name, space, features, widths, targets, names, class_embeddings)


@dataclass
class InMemoryRun:
    """One run. Scores have a row for each row of the feature set, and are computed on first use."""

    feature_set: FeatureSet
    labeled_mask: np.ndarray  # the other rows are the pool
    loop: SelfTraining

    @property
    def known_targets(self) -> np.ndarray:
        return self.feature_set.targets * self.labeled_mask[:, None]

    @cached_property
    def generations(self) -> list[Scores]:
        """`mean`, `var` and `plain` for each generation."""
        return self.loop.run(self.known_targets)

    @cached_property
    def cross_fit(self) -> CrossFit:
        """Out-of-fold moments of the labelled rows, in ascending row order."""
        indices = np.flatnonzero(self.labeled_mask)
        targets = self.feature_set.targets[indices]
        labels = KnownLabels(self.loop.space, targets, indices, self.labeled_mask[indices])
        return cross_fit_head(self.loop, labels, indices)


def run_in_memory(
    feature_set: FeatureSet, labeled_mask: np.ndarray, seed: int, overrides: Overrides | None = None
) -> InMemoryRun:
    """Prepare a run with `overrides` such as {"select.kappa_p": 1}."""
    configs = parse_generation_configs(Preset.load("frozen").build_params(overrides or {}), seed)
    loop = SelfTraining(feature_set.samples, feature_set.space, configs)
    return InMemoryRun(feature_set, labeled_mask, loop)
