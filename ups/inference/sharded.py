"""Inference in a stage: score fixed blocks, which shards can share, then assemble the outputs."""

import hashlib
import inspect
import logging
import math
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from ups.artifacts.paths import GenerationPaths
from ups.artifacts.predictions import (
    build_class_columns,
    build_summary_columns,
    partition_row_groups,
    write_predictions,
)
from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_array
from ups.config.infer import InferConfig
from ups.errors import ConfigError, TrainingError
from ups.heads.backend import Backend
from ups.heads.nearest import find_nearest
from ups.inference.scorer import Scores, load_scorer
from ups.inference.similarity import compute_familiarity, find_mutual_neighbors
from ups.inference.stage_inputs import create_stage_compute, get_input_path
from ups.progress import track_progress
from ups.runtime.context import StageContext
from ups.storage import files
from ups.storage.row_cache import write_rows

BLOCK_ROW_COUNT = 2048
HEAD_SEARCH_ROW_COUNT = 8192  # the search is quadratic in this, and would dominate a head's time
MAX_FLOAT16 = float(np.finfo(np.float16).max)
SEARCH_SOURCE_PATHS = [
    Path(inspect.getfile(function)) for function in (find_mutual_neighbors, find_nearest)
]
logger = logging.getLogger("ups")


class ShardedInference:
    """Scores every sample. Finished blocks are kept in the work directory, so a rerun resumes."""

    def __init__(
        self, context: StageContext, samples: Samples, model_path: Path, config: InferConfig
    ) -> None:
        self._context = context
        self._samples = samples
        self._config = config
        self._scorer = load_scorer(
            model_path, context.paths.backbone, lambda: create_stage_compute(context), config=config
        )
        self._compute = None if self._scorer.head else self._scorer.compute
        input_path = get_input_path(context.paths, self._scorer.spec)
        self._input_rows = read_array(input_path)
        samples_path = context.paths.get_samples_path(context.seed)
        key = context.compute_cache_key(
            input_path, samples_path, model_path, config, str(self._compute)
        )
        self._directory = context.get_work_directory(key, f"{context.name}-blocks")
        self._row_groups = partition_row_groups(len(samples))
        self._search_key = None
        if head := self._scorer.head:
            # A head's embeddings are the same in every generation and in the refit. Those stages
            # have different code digests, so this key includes only the code of the search.
            anchor_digest = _hash_array(head.feature_map.anchor_embeddings)
            self._search_key = files.compute_cache_key(*SEARCH_SOURCE_PATHS, anchor_digest)

    def write_outputs(self, paths: GenerationPaths) -> None:
        """Write the inference outputs. A shard only stores its blocks, for the final job."""
        context = self._context
        blocks = [block for rows in self._row_groups for block in _split_into_blocks(rows)]
        pending_blocks = [
            block
            for index, block in enumerate(blocks)
            if context.owns_block(index) and not self._get_block_path(block, "scores").exists()
        ]
        if pending_blocks:
            self._scorer.compile_if_worthwhile(len(self._samples))
        for block in track_progress(pending_blocks, "infer"):
            self._score_block(block)
        if context.shard:
            return
        embeddings_path = context.register_output(paths.embeddings)
        parts = (self._read_block(block, "embedding")["embedding"] for block in blocks)
        write_rows(embeddings_path, len(self._samples), parts)
        embeddings = read_array(embeddings_path)
        search_blocks = self._row_groups
        if self._scorer.head:
            search_blocks = [
                block
                for rows in search_blocks
                for block in _split_evenly(rows, HEAD_SEARCH_ROW_COUNT)
            ]
        neighbors = [self._find_neighbors(embeddings, rows) for rows in search_blocks]
        with context.register_output(paths.neighbors).open("wb") as file:
            np.save(file, np.concatenate(neighbors))
        write_predictions(
            context.register_output(paths.uncertainty),
            self._iter_tables(embeddings),
            **self._samples.space.metadata,
            frozen=self._scorer.spec.reads_features,
            aligned=self._scorer.head is not None,
            infer=self._config.model_dump(),
        )
        files.remove_path(self._directory.parent)
        logger.info(f"Scored {len(self._samples):,} samples {self._config.passes} times.")

    def _get_block_path(self, block: slice, part: str) -> Path:
        return self._directory / f"{block.start}.{part}.npz"

    def _read_block(self, block: slice, part: str) -> Scores:
        return _read_arrays(self._get_block_path(block, part)) or self._score_block(block)

    def _score_block(self, block: slice) -> Scores:
        backend = Backend(np, partial(self._find_anchors, block))
        scores = self._scorer.score_inputs(self._input_rows[self._samples.rows[block]], backend)
        if not np.isfinite(scores["mean"]).all():
            raise TrainingError("The model's probabilities are not finite. Decrease train.lr.")
        is_deterministic = not (self._scorer.head or scores["var"].any())
        if block.start == 0 and self._config.passes > 1 and is_deterministic:
            raise ConfigError(
                f"All passes are identical, so infer.passes={self._config.passes} measures no "
                "uncertainty. Give the network dropout (model.dropout, or nn.Dropout in your own "
                "module), or set infer.passes: 1."
            )
        embedding = scores.pop("embedding").clip(-MAX_FLOAT16, MAX_FLOAT16).astype(np.float16)
        _write_arrays(self._get_block_path(block, "embedding"), {"embedding": embedding})
        _write_arrays(self._get_block_path(block, "scores"), scores)
        return scores | {"embedding": embedding}

    def _find_neighbors(self, embeddings: np.ndarray, rows: slice) -> np.ndarray:
        """Validation samples are queries but not candidates, and test samples are neither."""
        candidate_mask = self._samples.get_split_mask("labelled", "pool")[rows]
        query_mask = ~self._samples.get_split_mask("test")[rows]
        arguments = embeddings[rows], candidate_mask, query_mask, self._config.neighbours
        arrays = self._search_once(
            f"neighbours{rows.start}",
            lambda: {"indices": find_mutual_neighbors(*arguments, self._compute)},
            *arguments,
        )
        return arrays["indices"] + rows.start

    def _find_anchors(
        self, block: slice, queries: np.ndarray, anchors: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        def search() -> Scores:
            similarities, indices = find_nearest(queries, anchors, k)
            return {"similarities": similarities, "indices": indices}

        arrays = self._search_once(f"anchors{block.start}", search, queries, k)
        return arrays["similarities"], arrays["indices"]

    def _search_once(self, name: str, search: Callable[[], Scores], *inputs: ArrayLike) -> Scores:
        """Return the result of `search`, from the work directory if `inputs` are unchanged."""
        directory = self._directory
        if self._search_key:
            key = files.compute_cache_key(self._search_key, *map(_hash_array, inputs))
            owner = f"search-seed{self._context.seed}/{name}"
            directory = self._context.get_work_directory(key, owner)
        path = directory / f"{name}.npz"
        if not (arrays := _read_arrays(path)):
            arrays = search()
            _write_arrays(path, arrays)
        return arrays

    def _iter_tables(self, embeddings: np.ndarray) -> Iterator[pa.Table]:
        samples = self._samples
        space = samples.space
        familiarity = compute_familiarity(samples, embeddings) if space.is_single_label else None

        def build_table(rows: slice) -> pa.Table:
            scores = self._read_block(rows, "scores")
            columns = {name: samples.table[name][rows] for name in ("sample_id", "split")}
            columns |= build_summary_columns(space, scores)
            class_columns = build_class_columns(space, scores)
            if familiarity is not None:
                columns["familiarity"] = familiarity[rows]
                if "tempered_mean" not in scores:
                    class_columns |= {f"tempered_{k}": v for k, v in class_columns.items()}
            return pa.table(columns | class_columns)

        for rows in self._row_groups:
            yield pa.concat_tables(map(build_table, _split_into_blocks(rows)))


def _split_into_blocks(rows: slice) -> list[slice]:
    starts = range(rows.start, rows.stop, BLOCK_ROW_COUNT)
    return [slice(start, min(start + BLOCK_ROW_COUNT, rows.stop)) for start in starts]


def _split_evenly(rows: slice, max_size: int) -> list[slice]:
    count = math.ceil((rows.stop - rows.start) / max_size)
    edges = np.linspace(rows.start, rows.stop, count + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def _hash_array(array: ArrayLike) -> str:
    return hashlib.sha256(np.ascontiguousarray(array)).hexdigest()


def _read_arrays(path: Path) -> Scores | None:
    """Return the arrays at `path`, or None if the file is missing or fails its checksum."""
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def _write_arrays(path: Path, arrays: Scores) -> None:
    with files.write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
