"""From labels.parquet and rows.parquet to the tables of one seed's split."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ups.artifacts.labels import CLASS_LIST_TYPE, RANDOM_ORIGINS, LabelSpace, Origin
from ups.artifacts.samples import SCHEMA
from ups.artifacts.validation import ValidationReport
from ups.errors import DataError
from ups.splitting.assignment import SplitAssignment
from ups.splitting.grouping import assign_groups
from ups.splitting.sampling import GroupSampler, hash_strings, hash_to_uniform

CLASS_COLUMNS = ["positive", "negative"]
LABEL_COLUMNS = ["sample_id", *CLASS_COLUMNS]
SPLIT_NAMES = ("labelled", "pool", "val", "test", "withheld")


class SplitTables(NamedTuple):
    samples: pa.Table
    manifest: pa.Table  # generation 0's training labels
    ground_truth: pa.Table
    calibration: pa.Table


def join_usable_samples(
    labels: pa.Table, rows: pa.Table, seed: int, report: ValidationReport
) -> pa.Table:
    """Join each sample with its row, drop unreadable samples, and sort by a seeded hash.

    Raises:
        DataError: If no sample has a label, or a labelled sample is unreadable.
    """
    table = labels
    for name in rows.column_names:
        table = table.append_column(name, rows[name].take(labels["row"]))
    has_label = _get_label_mask(table)
    if not has_label.any():
        raise DataError(
            f"None of the {len(table):,} samples has a label. Run `ups review` to label the most "
            "representative ones, or set data.labels to a label table."
        )
    is_unreadable = table["error"].is_valid().to_numpy()
    report.add_error("Unreadable labelled files", _list_errors(table, is_unreadable & has_label))
    report.raise_on_errors()
    report.add_warning("Skipped unreadable pool files", _list_errors(table, is_unreadable))
    table = table.filter(~is_unreadable)
    for warning in table["warning"].drop_null().unique().to_pylist():
        report.add_warning(warning, _list_ids(table, pc.equal(table["warning"], warning)))
    sort_keys = hash_to_uniform(hash_strings(table["digest"].to_numpy()), seed, "order")
    return table.take(np.argsort(sort_keys, kind="stable"))


def create_assignment(
    table: pa.Table, space: LabelSpace, seed: int, report: ValidationReport
) -> SplitAssignment:
    """Return the splits as the data gives them."""
    has_label = _get_label_mask(table)
    is_given = _match_values(table["origin"], Origin.GIVEN)
    is_random = _match_values(table["origin"], *RANDOM_ORIGINS)
    group_ids, keys = assign_groups(table, is_given)
    sampler = GroupSampler(
        seed=seed,
        keys=keys,
        group_ids=group_ids,
        positive_samples=pc.list_parent_indices(table["positive"]).to_numpy(),
        positive_classes=space.encode_classes(pc.list_flatten(table["positive"])),
        class_count=len(space.classes),
    )
    is_train = _match_values(table["split"], "train")
    is_scorable = has_label & is_random
    assignment = SplitAssignment(
        sampler=sampler,
        duplicate_groups=table["duplicate_group"].to_numpy(),
        is_random=is_random,
        is_spot_check=_match_values(table["origin"], Origin.SPOT_CHECK),
        is_edited=has_label & (table["corrected"].to_numpy() | ~is_given),
        labeled=is_train & has_label,
        pool=is_train & ~has_label,
        val=_match_values(table["split"], "val") & is_scorable,
        test=_match_values(table["split"], "test") & is_scorable,
        withheld=~is_train & ~is_scorable,
    )
    report.add_warning(
        "Test and validation samples with no randomly drawn label, left out of the scores",
        _list_ids(table, assignment.withheld),
    )
    scored_names = table["group"].filter(~is_train & is_scorable).drop_null().unique()
    training_names = table["group"].filter(is_train)
    report.add_warning(
        "Groups on both sides of the given split, which inflates its scores",
        training_names.filter(pc.is_in(training_names, scored_names)).unique().to_pylist(),
    )
    return assignment


def report_exclusions(
    table: pa.Table, space: LabelSpace, assignment: SplitAssignment, report: ValidationReport
) -> None:
    """Name the samples that were kept out of training, and any class that has none left."""
    for reason, mask in assignment.exclusions.items():
        report.add_warning(f"{reason}, kept out of training", _list_ids(table, mask))
    empty_classes = np.array(space.classes)[
        assignment.sampler.count_by_class(assignment.labeled) == 0
    ]
    report.add_error("Classes whose only training labels copy held-out samples", empty_classes)


def build_split_tables(
    table: pa.Table, assignment: SplitAssignment, *, has_files: bool
) -> SplitTables:
    """Distribute the labels over the tables. `has_files` is false for the samples of an archive."""
    split_masks = np.stack(
        [assignment.labeled, assignment.pool, assignment.val, assignment.test, assignment.withheld]
    )
    is_concealed = assignment.hidden | assignment.calibration
    is_visible = assignment.labeled | assignment.val | assignment.withheld & ~is_concealed
    was_selected = _match_values(table["origin"], Origin.GIVEN) & ~assignment.is_random
    origins = pc.if_else(was_selected, Origin.CORRECTION.value, table["origin"])
    no_classes = pa.scalar([], CLASS_LIST_TYPE)
    group_columns = {
        "group": assignment.sampler.group_ids,
        "duplicate_group": table["duplicate_group"],
    }
    columns = {
        "sample_id": table["sample_id"],
        "path": table["sample_id"] if has_files else pa.nulls(len(table), pa.string()),
        "split": pa.array(SPLIT_NAMES).take(split_masks.argmax(axis=0)),
        **{name: pc.if_else(is_visible, table[name], no_classes) for name in CLASS_COLUMNS},
        "held_out": assignment.held_out,
        "origin": pc.if_else(is_visible, origins, pa.scalar(None, pa.string())),
        "row": table["row"],
        **group_columns,
    }
    labels = table.select(LABEL_COLUMNS)
    manifest = labels.filter(assignment.labeled)
    calibration = {name: table[name] for name in (*LABEL_COLUMNS, "origin")} | group_columns
    return SplitTables(
        samples=pa.table(columns, schema=SCHEMA).filter(split_masks.any(axis=0)).combine_chunks(),
        manifest=manifest.add_column(1, "source", pa.repeat("labelled", len(manifest))),
        ground_truth=labels.filter(assignment.test | assignment.hidden & assignment.pool),
        calibration=pa.table(calibration).filter(assignment.calibration),
    )


def _match_values(column: pa.ChunkedArray, *values: str) -> np.ndarray:
    return pc.is_in(column, pa.array(values, pa.string())).to_numpy()


def _get_label_mask(table: pa.Table) -> np.ndarray:
    return np.any([pc.list_value_length(table[name]).to_numpy() for name in CLASS_COLUMNS], axis=0)


def _list_ids(table: pa.Table, mask: np.ndarray | pa.ChunkedArray) -> list[str]:
    return table["sample_id"].filter(mask).to_pylist()


def _list_errors(table: pa.Table, mask: np.ndarray) -> list[str]:
    rows = table.select(["sample_id", "error"]).filter(mask).to_pylist()
    return [f"{row['sample_id']} ({row['error']})" for row in rows]
