"""The samples as the page shows them: a snapshot, overlaid with the entries made since."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ups.artifacts.labels import Origin
from ups.errors import DataError
from ups.review.schemas import Edit, LabelRequest, SampleQuery, View
from ups.review.snapshot import Snapshot
from ups.review.store import SKIPPED, Entry

NEIGHBOR_COUNT = 9
NEW_LABEL_ORIGINS: dict[View, Origin] = {
    "next": Origin.REQUESTED,
    "browse": Origin.CORRECTION,
    "issues": Origin.CORRECTION,
    "spot": Origin.SPOT_CHECK,
}
SAMPLE_FIELDS = [
    *("sample_id", "split", "label", "origin"),
    *("predicted", "confidence", "uncertainty", "accepted", "issue"),
]


class ReviewedSamples:
    """Queries and edits on one state of the project. It writes nothing."""

    def __init__(self, snapshot: Snapshot, entries: dict[str, Entry]) -> None:
        self.snapshot = snapshot
        self.table = snapshot.table
        self.entries = entries
        self.reviewed_labels: dict[int, tuple[str, ...]] = {}
        self.skipped_mask = np.zeros(len(self.table), bool)
        for sample_id, entry in entries.items():
            if (index := snapshot.indices_by_id.get(sample_id)) is None:
                continue
            if entry.labels is None:
                self.skipped_mask[index] = True
            else:
                self.reviewed_labels[index] = entry.labels
        self.reviewed_mask = np.zeros(len(self.table), bool)
        self.reviewed_mask[list(self.reviewed_labels)] = True
        self.labeled_mask = snapshot.labeled_mask | self.reviewed_mask

    def list_classes(self) -> list[str]:
        """Return the trained classes, followed by the classes that were added since."""
        known_classes = self.snapshot.space.classes
        names = {name for labels in self.reviewed_labels.values() for name in labels}
        return [*known_classes, *sorted(names.difference(known_classes))]

    def count_samples(self) -> dict[str, int]:
        """Return the counts that the page's header shows."""
        trained_labels = self.table["label"].take(np.flatnonzero(self.reviewed_mask)).to_pylist()
        current_labels = (labels for _, labels in sorted(self.reviewed_labels.items()))
        return {
            "total": len(self.table),
            "labelled": int(self.labeled_mask.sum()),
            "untrained": sum(
                not are_labels_equal(trained, current)
                for trained, current in zip(trained_labels, current_labels, strict=True)
            ),
            "next": len(self.find_samples(SampleQuery(view="next"))),
            "issues": len(self.find_samples(SampleQuery(view="issues"))),
            "spot": sum(entry.origin == Origin.SPOT_CHECK for entry in self.entries.values()),
        }

    def find_samples(self, query: SampleQuery) -> np.ndarray:
        """Return the indices of all samples in the view, in display order."""
        if query.view == "browse":
            return self._filter_samples(query)
        if query.view == "spot":  # only the head of the draw, so that nothing can be passed over
            order = self.snapshot.draw_order
            return order[(self.snapshot.pool_mask & ~self.labeled_mask)[order]][:1]
        is_next = query.view == "next"
        ranks = self.table["request_rank" if is_next else "issue_rank"].fill_null(-1).to_numpy()
        done_mask = self.skipped_mask | (self.labeled_mask if is_next else self.reviewed_mask)
        indices = np.flatnonzero((ranks >= 0) & ~done_mask)
        return indices[np.argsort(ranks[indices])]

    def describe_samples(self, indices: np.ndarray | list[int]) -> list[dict[str, Any]]:
        rows = self.table.select(SAMPLE_FIELDS).take(pa.array(indices, pa.int64())).to_pylist()
        for row in rows:
            entry = self.entries.get(row["sample_id"])
            row["skipped"] = entry == SKIPPED
            row["reviewed"] = entry not in (None, SKIPPED)
            if entry and row["reviewed"]:
                row |= {"label": entry.labels, "origin": entry.origin}
        return rows

    def describe_neighbors(self, index: int) -> list[dict[str, Any]]:
        candidates = np.flatnonzero(self.labeled_mask)
        neighbors = self.snapshot.find_nearest_neighbors(
            index, candidates[candidates != index], NEIGHBOR_COUNT
        )
        rows = self.describe_samples([neighbor_index for neighbor_index, _ in neighbors])
        return [row | {"similarity": pair[1]} for row, pair in zip(rows, neighbors, strict=True)]

    def plan_edits(self, request: LabelRequest) -> list[Edit]:
        """Return an edit for each change whose `expected` label is current. The rest conflict."""
        if unknown := {c.sample_id for c in request.changes} - self.snapshot.indices_by_id.keys():
            raise DataError(f"Unknown sample_id: {min(unknown)!r}. Reload the page.")
        indices = [self.snapshot.indices_by_id[change.sample_id] for change in request.changes]
        draw_head = self.find_samples(SampleQuery(view="spot")) if request.view == "spot" else None
        edits = []
        rows = self.describe_samples(indices)
        for change, index, row in zip(request.changes, indices, rows, strict=True):
            self._validate_labels(change.labels, request.view)
            if not are_labels_equal(row["label"], change.expected):
                continue
            if draw_head is not None and index not in draw_head:
                continue
            if change.labels is not None:
                # A corrected label keeps its origin, so a random draw stays a random draw.
                origin = Origin(row["origin"] or NEW_LABEL_ORIGINS[request.view])
                after = Entry(tuple(sorted(set(change.labels))), origin)
            elif row["reviewed"]:
                continue
            else:
                after = SKIPPED
            before = self.entries.get(change.sample_id)
            edits.append(Edit(sample_id=change.sample_id, before=before, after=after))
        return edits

    def _validate_labels(self, labels: tuple[str, ...] | None, view: View) -> None:
        if labels is None and view == "spot":
            raise DataError("A spot check cannot be skipped, because that would bias the estimate.")
        if labels is not None and self.snapshot.space.is_single_label and len(labels) != 1:
            raise DataError(f"A single-label task takes one class, not labels={list(labels)}.")

    def _filter_samples(self, query: SampleQuery) -> np.ndarray:
        conditions = []
        for name in ("split", "accepted"):
            if (value := getattr(query, name)) is not None:
                conditions.append(pc.field(name) == value)
        for name in ("confidence", "uncertainty"):
            if (minimum := getattr(query, f"min_{name}")) is not None:
                conditions.append(pc.field(name) >= np.float32(minimum))
            if (maximum := getattr(query, f"max_{name}")) is not None:
                conditions.append(pc.field(name) <= np.float32(maximum))
        if query.name:
            conditions.append(
                pc.match_substring(pc.field("sample_id"), query.name, ignore_case=True)
            )
        mask = np.ones(len(self.table), bool)
        if query.class_name is not None:
            mask &= self._compute_class_mask(query.class_name)
        if query.reviewed is not None:
            mask &= self.reviewed_mask == query.reviewed

        table = self.table.select(["sample_id", "split", "accepted", "confidence", "uncertainty"])
        table = table.append_column("index", pa.array(np.arange(len(table)))).filter(mask)
        for condition in conditions:
            table = table.filter(condition)
        sort_keys = [("sample_id", "ascending")]
        if query.sort != "name":
            direction = "descending" if query.sort.startswith("-") else "ascending"
            sort_keys.insert(0, (query.sort.removeprefix("-"), direction))
        return table["index"].take(pc.sort_indices(table, sort_keys)).to_numpy()

    def _compute_class_mask(self, class_name: str) -> np.ndarray:
        """Match the true label where there is one, and the prediction elsewhere."""
        mask = np.zeros(len(self.table), bool)
        for column in (self.table["predicted"], self.table["label"]):
            mask[column.is_valid().to_numpy()] = False
            matches = pc.equal(pc.list_flatten(column), class_name)
            mask[pc.list_parent_indices(column).filter(matches).to_numpy()] = True
        for index, labels in self.reviewed_labels.items():
            mask[index] = class_name in labels
        return mask


def are_labels_equal(first: Any, second: Any) -> bool:
    """Compare two label lists without regard to order. None equals only None."""
    if first is None or second is None:
        return first is second
    return set(first) == set(second)
