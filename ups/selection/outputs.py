"""manifest.parquet and decisions.parquet."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ups.artifacts.samples import build_manifest_rows, write_manifest
from ups.artifacts.tables import write_table
from ups.selection.core import get_given_priors
from ups.selection.selector import PseudoLabelSelector

logger = logging.getLogger("ups")


def write_selection(
    selector: PseudoLabelSelector, manifest_path: Path, decisions_path: Path, *, store_rule: bool
) -> None:
    """Write the given labels and the pseudo-labels, and the decision for each sample.

    With `store_rule`, the manifest's metadata holds the settings that `train.reselect_steps` needs.
    """
    samples = selector.samples
    space = samples.space
    sample_ids = samples.ids.combine_chunks()
    selected_mask = np.zeros(len(samples), bool)
    negative_counts = []

    def iter_manifest_chunks() -> Iterator[pa.Table]:
        indices = np.flatnonzero(samples.get_split_mask("labelled"))
        targets = samples.get_targets(indices)
        yield build_manifest_rows(space, sample_ids.take(indices), "labelled", targets)
        for indices, targets in selector.iter_targets(selector.config):
            selected_mask[indices] = (targets > 0).any(1)
            negative_counts.append(np.count_nonzero(targets < 0))
            yield build_manifest_rows(space, sample_ids.take(indices), "pseudo", targets)

    pool_mask = samples.get_split_mask("pool")
    ood_count = int((selector.ood_mask & pool_mask).sum())
    metadata: dict[str, Any] = {}
    if (class_priors := get_given_priors(selector.config, space)) is not None:
        metadata["class_priors"] = class_priors.tolist()  # the next head aligns its means with them
    if store_rule:
        metadata["rule"] = {
            "select": selector.config.model_dump(),
            "infer": selector.scores.metadata["infer"],
            "ood_count": ood_count,
        }
    write_manifest(manifest_path, space, iter_manifest_chunks(), **metadata)
    write_table(decisions_path, build_decisions_table(selector, selected_mask), **space.metadata)
    logger.info(
        f"Of {pool_mask.sum():,} pool samples, {selected_mask.sum():,} have a positive and "
        f"{ood_count:,} are foreign; {sum(negative_counts):,} negatives."
    )


def build_decisions_table(selector: PseudoLabelSelector, selected_mask: np.ndarray) -> pa.Table:
    """Return the values that decided whether each sample was selected."""
    columns = {name: selector.samples.table[name] for name in ("sample_id", "split")}
    if selector.space.is_single_label:
        candidates = selector.candidates
        order = np.argsort(candidates.sample_index)
        columns["label"] = selector.space.decode_classes(candidates.class_index[order])
        columns["confidence"] = candidates.mean[order]
        columns["uncertainty"] = candidates.std[order]
        columns["score"] = candidates.score[order]
    return pa.table(columns | {"foreign": selector.ood_mask, "selected": selected_mask})
