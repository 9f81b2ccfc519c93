"""A consistent copy of the last run's outputs.

DVC deletes a stage's outputs before it reruns the stage. The snapshot holds the sample index and
hard links to the arrays, so the page works during a run and after a failed one.
"""

from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from ups.artifacts.labels import LabelSpace
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import open_table, read_array, read_table, write_table
from ups.config.yaml_file import read_params
from ups.errors import UpsError
from ups.review.index import POOL_SPLITS, SampleIndex, build_prepared_index, build_trained_index
from ups.review.paths import ReviewPaths, get_file_signatures
from ups.review.previews import PreviewRenderer
from ups.review.rounds import append_round
from ups.storage.files import compute_cache_key, link_or_copy, write_atomically

INDEX_FILE_NAME = "index.parquet"
EMBEDDINGS_FILE_NAME = "embeddings.npy"
NEIGHBOR_CHUNK_SIZE = 8192


class Snapshot:
    """An open snapshot. It stays readable after a newer one replaces its directory."""

    def __init__(self, paths: ReviewPaths) -> None:
        with FileLock(paths.snapshot_lock):
            table, self.metadata = read_table(paths.snapshot / INDEX_FILE_NAME)
            embeddings_path = paths.snapshot / EMBEDDINGS_FILE_NAME
            self.embeddings = read_array(embeddings_path) if embeddings_path.exists() else None
            data_path = paths.project.root / self.metadata["data_path"]
            self.previews = PreviewRenderer(ProjectPaths(paths.snapshot), data_path)
        self.table: pa.Table = table.combine_chunks()
        self.space = LabelSpace.from_metadata(self.metadata)
        self.sample_ids: list[str] = self.table["sample_id"].to_pylist()
        self.indices_by_id = {sample_id: index for index, sample_id in enumerate(self.sample_ids)}
        self.labeled_mask: np.ndarray = self.table["label"].is_valid().to_numpy()
        self.pool_mask: np.ndarray = pc.is_in(self.table["split"], pa.array(POOL_SPLITS)).to_numpy()

    @cached_property
    def draw_order(self) -> np.ndarray:
        """The sample indices in a fixed random order that no model or label influences."""
        return np.argsort(self.table["draw_key"].to_numpy())

    def find_nearest_neighbors(
        self, index: int, candidates: np.ndarray, count: int
    ) -> list[tuple[int, float]]:
        """Return the `count` candidates most similar to a sample, with their cosine similarity."""
        if self.embeddings is None or not len(candidates):
            return []
        rows = self.table["embedding_row"].to_numpy()
        query = self.embeddings[rows[index]].astype(np.float32)
        similarities = np.empty(len(candidates), np.float32)
        for start in range(0, len(candidates), NEIGHBOR_CHUNK_SIZE):
            chunk = slice(start, start + NEIGHBOR_CHUNK_SIZE)
            vectors = self.embeddings[rows[candidates[chunk]]].astype(np.float32)
            norms = np.linalg.norm(vectors, axis=1) * np.linalg.norm(query)
            similarities[chunk] = vectors @ query / np.maximum(norms, 1e-12)
        order = np.argsort(-similarities, kind="stable")[:count]
        return list(zip(candidates[order].tolist(), similarities[order].tolist(), strict=True))


def compute_output_version(project: ProjectPaths) -> str:
    """Return a key that changes with the outputs that a snapshot is built from, and its code."""
    final = project.final
    signatures = get_file_signatures(
        *(project.params, project.labels, project.pixels, project.features),
        *(final.uncertainty, final.verdict, final.acceptance, final.label_next, final.label_issues),
    )
    return compute_cache_key(signatures, Path(__file__).with_name("index.py"))


def update_snapshot(paths: ReviewPaths) -> None:
    """Rebuild the snapshot if the outputs changed. A partial run never replaces a trained one."""
    project = paths.project
    params = read_params(project.params)
    version = compute_output_version(project)
    with FileLock(paths.snapshot_lock):
        index_path = paths.snapshot / INDEX_FILE_NAME
        previous = open_table(index_path)[1] if index_path.exists() else {}
        if previous.get("version") == version:
            return
        try:
            index = build_trained_index(project, params["seeds"][0])
        except UpsError:
            if previous.get("results"):
                return
            try:
                index = build_prepared_index(project)
            except UpsError:
                return
        if index.metadata["results"]:
            append_round(paths.rounds, index.metadata["results"])
        write_snapshot(paths, index, version=version, data_path=params["data"]["path"])


def write_snapshot(paths: ReviewPaths, index: SampleIndex, **metadata: str) -> None:
    with write_atomically(paths.snapshot) as directory:
        ProjectPaths(directory).prepared.mkdir(parents=True)
        for path in (paths.project.pixels, paths.project.files, paths.project.rows):
            link_or_copy(path, directory / path.relative_to(paths.project.root))
        if index.embeddings_path:
            link_or_copy(index.embeddings_path, directory / EMBEDDINGS_FILE_NAME)
        write_table(directory / INDEX_FILE_NAME, index.table, **index.metadata, **metadata)
