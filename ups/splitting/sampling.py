"""Seeded sampling of whole groups, by a hash of each group's name or content."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

SPLITMIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


@dataclass(frozen=True)
class GroupSampler:
    """Draws samples. Every mask is a boolean (sample_count,) array, and `salt` names the draw."""

    seed: int
    keys: np.ndarray  # (sample_count,) uint64, equal within a group
    group_ids: np.ndarray  # (sample_count,), from 0 to less than sample_count
    positive_samples: np.ndarray  # (positive_count,) the sample index of each positive label
    positive_classes: np.ndarray  # (positive_count,) its class index
    class_count: int

    def count_by_class(self, mask: np.ndarray) -> np.ndarray:
        """Return the (class_count,) numbers of positive labels among the samples in `mask`."""
        classes = self.positive_classes[mask[self.positive_samples]]
        return np.bincount(classes, minlength=self.class_count)

    def find_class_members(self, class_mask: np.ndarray) -> np.ndarray:
        """Return the mask of the samples that are positive for any class in `class_mask`."""
        samples = self.positive_samples[class_mask[self.positive_classes]]
        return np.bincount(samples, minlength=len(self.group_ids)) > 0

    def expand_to_groups(self, mask: np.ndarray) -> np.ndarray:
        return expand_mask(mask, self.group_ids)

    def sample_bernoulli(self, mask: np.ndarray, probability: float, salt: str) -> np.ndarray:
        """Draw each group independently, so that adding samples changes no other outcome."""
        return mask & (hash_to_uniform(self.keys, self.seed, salt) < probability)

    def sample_stratified(
        self, mask: np.ndarray, sample_count: int, salt: str, *, equal_classes: bool
    ) -> np.ndarray:
        """Draw `sample_count` samples, or as near to that as whole groups allow.

        Every class gets a sample, and then equal or proportional numbers. A group or a sample with
        several classes counts toward the rarest.
        """
        sizes = np.bincount(self.group_ids[mask], minlength=len(mask))
        priorities = self._compute_group_priorities(salt)
        strata = self._assign_strata(mask)
        groups = np.flatnonzero(sizes)
        groups = groups[np.lexsort((priorities[groups], strata[groups]))]
        stratum_sizes = np.bincount(strata[groups], sizes[groups])
        stratum_starts = stratum_sizes.cumsum() - stratum_sizes
        ranks = sizes[groups].cumsum() - sizes[groups] - stratum_starts[strata[groups]]
        if not equal_classes:
            ranks = (ranks + sizes[groups] / 2) / stratum_sizes[strata[groups]]
        all_classes = np.ones(self.class_count, bool)
        is_required = np.isin(groups, self._find_first_groups(mask, priorities, all_classes))
        order = np.lexsort((priorities[groups], ranks, ~is_required))
        groups = groups[order]
        is_drawn = is_required[order] | (sizes[groups].cumsum() - sizes[groups] / 2 < sample_count)
        return mask & np.isin(self.group_ids, groups[is_drawn])

    def retain_one_per_class(
        self, holdout_mask: np.ndarray, labeled_mask: np.ndarray, salt: str
    ) -> np.ndarray:
        """Return `holdout_mask` without the groups needed for each class to keep a label."""
        emptied_classes = self.count_by_class(labeled_mask & ~holdout_mask) == 0
        priorities = -self._compute_group_priorities(salt)
        retained_groups = self._find_first_groups(holdout_mask, priorities, emptied_classes)
        return holdout_mask & ~np.isin(self.group_ids, retained_groups)

    def _compute_group_priorities(self, salt: str) -> np.ndarray:
        priorities = np.zeros(len(self.group_ids))
        priorities[self.group_ids] = hash_to_uniform(self.keys, self.seed, salt)
        return priorities

    def _assign_strata(self, mask: np.ndarray) -> np.ndarray:
        """Return for each group the frequency rank of its rarest class, or else class_count."""
        class_ranks = np.argsort(np.argsort(self.count_by_class(mask), kind="stable"))
        label_mask = mask[self.positive_samples]
        groups = self.group_ids[self.positive_samples[label_mask]]
        strata = np.full(len(mask), self.class_count)
        np.minimum.at(strata, groups, class_ranks[self.positive_classes[label_mask]])
        return strata

    def _find_first_groups(
        self, mask: np.ndarray, priorities: np.ndarray, class_mask: np.ndarray
    ) -> np.ndarray:
        """Return, for each class in `class_mask`, its group with the lowest priority value."""
        label_mask = mask[self.positive_samples] & class_mask[self.positive_classes]
        groups = self.group_ids[self.positive_samples[label_mask]]
        order = np.argsort(priorities[groups], kind="stable")
        _, first_indices = np.unique(self.positive_classes[label_mask][order], return_index=True)
        return groups[order][first_indices]


def expand_mask(mask: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return the mask of all samples that share one of `ids` with a sample in `mask`."""
    return np.isin(ids, ids[mask], kind="table")


def hash_string(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def hash_strings(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(hash_string, texts), np.uint64)


def hash_to_uniform(keys: np.ndarray, seed: int, salt: str) -> np.ndarray:
    """Map uint64 keys to [0, 1), independently for each seed and salt (SplitMix64's finalizer)."""
    state = keys ^ np.uint64(hash_string(f"{seed} {salt}"))
    for shift, multiplier in SPLITMIX_ROUNDS:
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(multiplier)
    return ((state ^ (state >> np.uint64(31))) >> np.uint64(11)) / 2**53
