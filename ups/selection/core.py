"""The one selection rule: adjust the means, apply the thresholds, then apply the class quotas.

It processes one row group at a time. Rows are in hash order, so the first group is a random draw,
and the class priors and weights are fitted on that group alone.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Protocol

import numpy as np

from ups.artifacts.labels import LabelSpace
from ups.config.select import SelectConfig
from ups.selection import adjustment, rule

MAX_CONCURRENT_VALUES = 2**25  # rows times classes, summed over all threads


class ScoreSource(Protocol):
    """The moments of a model's probabilities, in row groups."""

    row_groups: list[slice]

    def read_row_group(self, kind: str, group_index: int, /) -> np.ndarray:
        """Return a new array of `mean`, `var`, `tempered_mean` or `tempered_var`."""


@dataclass(frozen=True)
class SampleRoles:
    """What the rule knows about the samples, apart from their scores."""

    pool_mask: np.ndarray  # (sample_count,); the samples that may receive pseudo-labels
    ood_mask: np.ndarray  # (sample_count,)
    labeled_indices: np.ndarray  # ascending
    labeled_targets: np.ndarray  # (len(labeled_indices), class_count)
    neighbors: np.ndarray  # (sample_count, k) sample indices, each within the same row group


@dataclass(frozen=True)
class Candidates:
    """Possible positives in all splits, sorted by class and then by descending score."""

    sample_index: np.ndarray
    class_index: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    score: np.ndarray


def get_given_priors(config: SelectConfig, space: LabelSpace) -> np.ndarray | None:
    """Return `config.shares` as class priors, or None if the priors are to be estimated."""
    if config.shares is None or config.balance != "shares":
        return None
    shares = np.array(config.get_class_priors(space.classes, space.is_single_label))
    return shares / shares.sum() if space.is_single_label else shares


class Selection:
    """The rule applied to one model's scores.

    `select_positives` and `iter_targets` take their own config, so a threshold sweep reuses the
    adjusted means. In a multi-label task, `config.tau_p` must be the lowest of the sweep.
    `is_aligned` says that the model has already aligned its means with estimated class priors.
    """

    def __init__(
        self,
        scores: ScoreSource,
        roles: SampleRoles,
        space: LabelSpace,
        config: SelectConfig,
        generation: int,
        thread_count: int = 1,
        *,
        is_aligned: bool = False,
    ) -> None:
        self.space = space
        self.config = config
        self.generation = generation
        self.ood_mask = roles.ood_mask
        self.pool_mask = roles.pool_mask & ~roles.ood_mask
        self._scores = scores
        self._roles = roles
        self._first_means = scores.read_row_group("mean", 0)
        max_thread_count = MAX_CONCURRENT_VALUES // max(1, self._first_means.size)
        self._thread_count = max(1, min(thread_count, max_thread_count))
        self.class_priors, self._class_weights = self._fit_class_weights(is_aligned=is_aligned)

    def get_adjusted_probabilities(self, group_index: int) -> np.ndarray:
        """Return the (group row count, class_count) means to which the thresholds apply."""
        means = self._first_means
        if group_index:
            means = self._scores.read_row_group("mean", group_index)
        if self._class_weights is None:
            return self._propagate_labels(means, group_index)
        if self.space.is_single_label:
            scaled = adjustment.scale_classes(means, self._class_weights)
            return self._propagate_labels(scaled, group_index)
        propagated = self._propagate_labels(means, group_index)
        return adjustment.scale_odds(propagated, self._class_weights)

    @cached_property
    def candidates(self) -> Candidates:
        """Each sample's top class, or in a multi-label task every tag that reaches `tau_p`."""

        def find_candidates(group_index: int, rows: slice) -> tuple[np.ndarray, ...]:
            means = self.get_adjusted_probabilities(group_index)
            if self.space.is_single_label:
                entries = np.arange(len(means)), means.argmax(1)
            else:
                entries = np.nonzero(means >= self.config.tau_p)  # type: ignore[assignment]
            std = np.sqrt(self._scores.read_row_group("var", group_index)[entries])
            return entries[0] + rows.start, entries[1], means[entries], std

        columns = zip(*self._map_row_groups(find_candidates), strict=True)
        sample_index, class_index, mean, std = map(np.concatenate, columns)
        score = rule.compute_ranking_score(mean, std, self.config)
        order = np.lexsort((-score, class_index))  # stable, so ties stay in hash order
        return Candidates(*(row[order] for row in (sample_index, class_index, mean, std, score)))

    def select_positives(self, config: SelectConfig) -> np.ndarray:
        """Return a mask of the selected `candidates`, or outside the pool of qualifying ones."""
        candidates = self.candidates
        passed_mask = rule.is_positive(candidates.mean, candidates.std, config)
        passed_mask &= ~self.ood_mask[candidates.sample_index]
        counted_mask = passed_mask & self.pool_mask[candidates.sample_index]
        counts = np.bincount(candidates.class_index[counted_mask], minlength=len(self.class_priors))
        expected_counts = self.class_priors * self.pool_mask.sum()
        quotas = rule.compute_class_quotas(counts, expected_counts, config, self.generation)
        return passed_mask & rule.apply_class_quotas(candidates.class_index, counted_mask, quotas)

    def read_negative_scores(self, group_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and standard deviations to which `tau_n` and `kappa_n` apply.

        The mean is 1, which never passes, for an OOD sample and for a single-label top class.
        """
        rows = self._scores.row_groups[group_index]
        if self.space.is_single_label:
            mean = self._scores.read_row_group("tempered_mean", group_index)
            variance = self._scores.read_row_group("tempered_var", group_index)
            mean[self._locate_candidates(rows, np.True_)] = 1
        else:
            mean = self.get_adjusted_probabilities(group_index).copy()
            variance = self._scores.read_row_group("var", group_index)
        mean[self.ood_mask[rows]] = 1
        return mean, np.sqrt(variance, out=variance)

    def iter_targets(self, config: SelectConfig) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield, for each row group, the indices and targets of its pseudo-labelled samples."""
        positive_mask = self.select_positives(config)

        def build_targets(group_index: int, rows: slice) -> tuple[np.ndarray, np.ndarray]:
            targets = np.zeros((rows.stop - rows.start, len(self.class_priors)), np.int8)
            targets[self._locate_candidates(rows, positive_mask)] = 1
            if config.max_negatives:
                # A single-label positive implies all negatives, so none is stored with it.
                row_mask = self.pool_mask[rows] & ~(self.space.is_single_label & targets.any(1))
                mean, std = self.read_negative_scores(group_index)
                negative_mask = (rule.is_negative(mean, std, config) & (targets == 0))[row_mask]
                targets[row_mask] -= rule.select_top_negatives(
                    negative_mask, mean[row_mask], config.max_negatives
                )
            indices = np.flatnonzero(self.pool_mask[rows] & targets.any(1))
            return indices + rows.start, targets[indices]

        return self._map_row_groups(build_targets)

    def _locate_candidates(
        self, rows: slice, candidate_mask: np.ndarray | np.bool_
    ) -> tuple[np.ndarray, np.ndarray]:
        indices = self.candidates.sample_index
        mask = candidate_mask & (indices >= rows.start) & (indices < rows.stop)
        return indices[mask] - rows.start, self.candidates.class_index[mask]

    def _map_row_groups[T](self, function: Callable[[int, slice], T]) -> Iterator[T]:
        with ThreadPoolExecutor(self._thread_count) as executor:
            yield from executor.map(function, count(), self._scores.row_groups)

    def _propagate_labels(self, means: np.ndarray, group_index: int) -> np.ndarray:
        if not self.config.neighbour_weight:
            return means
        rows = self._scores.row_groups[group_index]
        span = slice(*np.searchsorted(self._roles.labeled_indices, [rows.start, rows.stop]))
        indices = self._roles.labeled_indices[span] - rows.start
        targets = self._roles.labeled_targets[span]
        means = np.array(means, order="C")
        known_mask = (targets != 0) | self.space.is_single_label
        means[indices] = np.where(known_mask, targets > 0, means[indices])
        neighbors = self._roles.neighbors[rows] - rows.start
        return adjustment.propagate_labels(means, neighbors, self.config.neighbour_weight)

    def _fit_class_weights(self, *, is_aligned: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the pool's class priors, and the weights that align the means with them."""
        space = self.space
        pool_mask = self.pool_mask[self._scores.row_groups[0]]
        if self.config.balance != "shares" or not pool_mask.any():
            return np.ones(len(space.classes)), None
        targets = self._roles.labeled_targets
        label_counts = np.maximum((targets > 0).sum(0), 1)
        pool_means = self._propagate_labels(self._first_means, 0)[pool_mask]
        priors = get_given_priors(self.config, space)
        if priors is None and is_aligned:
            return adjustment.compute_predicted_frequencies(pool_means, space.is_single_label), None
        if not space.is_single_label:
            if priors is None:
                priors = label_counts / np.maximum((targets != 0).sum(0), 1)
            return priors, adjustment.compute_odds_weights(pool_means, priors)
        if priors is None:
            priors = adjustment.estimate_class_priors(label_counts, pool_means)
        return priors, adjustment.compute_sinkhorn_weights(self._first_means[pool_mask], priors)
