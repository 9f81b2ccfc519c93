"""The operations behind the page's requests, independent of HTTP."""

import threading
from typing import Any

from ups.artifacts.paths import ProjectPaths
from ups.errors import ArtifactError, ProjectError
from ups.orchestration.status import is_run_active
from ups.review.paths import ReviewPaths, get_file_signatures
from ups.review.rounds import read_rounds
from ups.review.runs import RunController
from ups.review.samples import ReviewedSamples
from ups.review.schemas import LabelRequest, SampleQuery, UndoRequest
from ups.review.snapshot import INDEX_FILE_NAME, Snapshot, compute_output_version, update_snapshot
from ups.review.store import Changes, LabelStore


class ReviewService:
    """One project's review state. It is safe to share between threads and with other servers."""

    def __init__(self, project: ProjectPaths) -> None:
        self.paths = ReviewPaths(project)
        self.paths.work.mkdir(parents=True, exist_ok=True)
        self.store = LabelStore(self.paths)
        self.runs = RunController(self.paths)
        self.snapshot: Snapshot | None = None
        self._snapshot_signature: object = [None]
        self._output_version: str | None = None
        self._refresh_lock = threading.Lock()
        self.refresh_state()

    def refresh_state(self) -> None:
        """Merge deferred labels into review.csv, and load the results of any newer run."""
        self._flush_labels()
        with self._refresh_lock:
            version = compute_output_version(self.paths.project)
            if version != self._output_version and not self._is_pipeline_active():
                update_snapshot(self.paths)
                self._output_version = version
            signature = get_file_signatures(self.paths.snapshot / INDEX_FILE_NAME)
            if signature not in (self._snapshot_signature, [None]):
                self.snapshot = Snapshot(self.paths)
                self._snapshot_signature = signature

    def get_snapshot(self) -> Snapshot:
        if self.snapshot is None:
            raise ArtifactError("The samples are not decoded yet. Run the pipeline.")
        return self.snapshot

    def get_state(self) -> dict[str, Any]:
        """Return everything on the page other than the samples."""
        run_status = self.runs.get_status()  # first, so that a finished run has its results
        self.refresh_state()
        state = {
            "project": self.paths.project.root.name,
            "run": run_status,
            "rounds": read_rounds(self.paths.rounds),
            "version": None,
        }
        if self.snapshot is None:
            return state
        samples = self._read_samples()
        return state | {
            "version": samples.snapshot.metadata["version"],
            "task": samples.snapshot.space.task,
            "kind": samples.snapshot.previews.kind,
            "results": samples.snapshot.metadata["results"],
            "classes": samples.list_classes(),
            "counts": samples.count_samples(),
        }

    def list_samples(self, query: SampleQuery) -> dict[str, Any]:
        samples = self._read_samples()
        indices = samples.find_samples(query)
        rows = samples.describe_samples(indices[query.offset : query.offset + query.limit])
        if query.view == "spot":  # a visible prediction would anchor the answer
            rows = [{"sample_id": row["sample_id"], "label": None} for row in rows]
        return {"total": len(indices), "samples": rows}

    def list_neighbors(self, sample_id: str) -> list[dict[str, Any]]:
        samples = self._read_samples()
        return samples.describe_neighbors(samples.snapshot.indices_by_id[sample_id])

    def save_labels(self, request: LabelRequest) -> dict[str, Any]:
        """Save the changes that do not conflict with another tab's, and return their edits."""
        with self.store.lock:
            edits = self._read_samples().plan_edits(request)
            self._write_changes({edit.sample_id: edit.after for edit in edits})
        return {
            "edits": [edit.model_dump() for edit in edits],
            "samples": self._describe_samples([change.sample_id for change in request.changes]),
        }

    def undo_edits(self, request: UndoRequest) -> dict[str, Any]:
        """Revert the edits whose samples have not been changed again."""
        with self.store.lock:
            entries = self.store.read_entries()
            edits = [edit for edit in request.edits if entries.get(edit.sample_id) == edit.after]
            self._write_changes({edit.sample_id: edit.before for edit in edits})
        return {"samples": self._describe_samples([edit.sample_id for edit in edits])}

    def start_run(self) -> None:
        """Start the whole pipeline, or without any labels the stages that need none."""
        with self.store.lock:
            if self._is_pipeline_active():
                raise ProjectError("A run is already in progress. Wait until it ends.")
            self._flush_labels()
            has_labels = self.snapshot is not None and self._read_samples().labeled_mask.any()
            self.runs.start_run(prepare_only=not has_labels)

    def _is_pipeline_active(self) -> bool:
        return self.runs.is_running() or is_run_active(self.paths.project)

    def _read_samples(self) -> ReviewedSamples:
        return ReviewedSamples(self.get_snapshot(), self.store.read_entries())

    def _describe_samples(self, sample_ids: list[str]) -> list[dict[str, Any]]:
        samples = self._read_samples()
        indices_by_id = samples.snapshot.indices_by_id
        return samples.describe_samples(
            [indices_by_id[s] for s in sample_ids if s in indices_by_id]
        )

    def _write_changes(self, changes: Changes) -> None:
        self.store.write_changes(changes, is_single_label=self.get_snapshot().space.is_single_label)
        self._flush_labels()

    def _flush_labels(self) -> None:
        with self.store.lock:
            if not self.runs.is_scan_pending():
                self.store.flush_journal()
