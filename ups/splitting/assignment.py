"""The split of each sample under one seed. Every mask is a boolean (sample_count,) array."""

from dataclasses import dataclass, field

import numpy as np

from ups.config.data import DataConfig
from ups.config.deliver import DeliverConfig, compute_min_calibration_size
from ups.errors import ConfigError, DataError
from ups.splitting.sampling import GroupSampler, expand_mask

MIN_LABEL_COUNT_FOR_VAL = 200
MIN_CLASS_SIZE_FOR_VAL = 10


@dataclass
class SplitAssignment:
    """Starts from the given splits. Each step moves samples out of `labeled` or `pool`."""

    sampler: GroupSampler
    duplicate_groups: np.ndarray  # (sample_count,), equal for identical or near-identical content
    is_random: np.ndarray  # the label was drawn at random
    is_spot_check: np.ndarray
    is_edited: np.ndarray  # a person added or changed the label after the initial data
    labeled: np.ndarray
    pool: np.ndarray
    val: np.ndarray
    test: np.ndarray
    withheld: np.ndarray  # scored, but not trained on in any generation
    exclusions: dict[str, np.ndarray] = field(default_factory=dict)  # from training, by reason

    def __post_init__(self) -> None:
        self.held_out = np.zeros_like(self.val)  # labels that only the final refit trains on
        self.calibration = np.zeros_like(self.val)
        self.hidden = np.zeros_like(self.val)  # by data.keep_labels

    def assign_splits(
        self, data: DataConfig, deliver: DeliverConfig, *, is_single_label: bool
    ) -> None:
        """Draw the test, hidden, validation and calibration samples, in this order."""
        spot_checks = np.zeros_like(self.val)
        if deliver.target_precision is not None:
            spot_checks = self._reserve_spot_checks()
        if not self.test.any():
            drawn = self.sampler.sample_bernoulli(self._candidates, data.test_fraction, "test")
            self.test = self._hold_out(drawn, "test")
        self._exclude_copies(self.test | self.val, "Copies of a test or validation sample")
        if data.keep_labels is not None:
            self._subsample_labels(data.keep_labels, is_single_label=is_single_label)
        label_count = int(self._candidates.sum())
        if not self.val.any() and label_count >= MIN_LABEL_COUNT_FOR_VAL and data.val_fraction:
            previously_labeled = self.labeled
            self.val = self._hold_out(self._draw_validation(data), "val")
            self.held_out = previously_labeled & ~self.labeled
            self._exclude_copies(self.val, "Copies of a held-out validation sample")
        self._check_pool(data)
        if deliver.target_precision is not None:
            self._draw_calibration(data.calibration_fraction, spot_checks)
            self._check_calibration_size(data, deliver, label_count + int(spot_checks.sum()))

    @property
    def _candidates(self) -> np.ndarray:
        """The training labels that may be held out for an estimate of quality."""
        return self.labeled & self.is_random

    def _reserve_spot_checks(self) -> np.ndarray:
        """Return spot checks to the pool, from which they were drawn one sample at a time."""
        spot_checks = self.labeled & self.is_spot_check
        spot_checks = self._remove_trained_copies(spot_checks, "spot check")
        self.labeled = self.labeled & ~spot_checks
        self.pool = self.pool | spot_checks
        return spot_checks

    def _remove_trained_copies(self, mask: np.ndarray, salt: str) -> np.ndarray:
        """Return `mask` without the labels that training needs, and without copies of its own."""
        mask = self.sampler.retain_one_per_class(mask, self.labeled, salt)
        return mask & ~expand_mask(self.labeled & ~mask, self.duplicate_groups)

    def _hold_out(self, drawn: np.ndarray, split_name: str) -> np.ndarray:
        """Remove the drawn labels from training, together with the rest of their groups."""
        group_labels = self.sampler.expand_to_groups(drawn) & self.labeled
        drawn = drawn & self.sampler.retain_one_per_class(group_labels, self.labeled, split_name)
        self.labeled = self.labeled & ~drawn
        group_members = self.sampler.expand_to_groups(drawn) & (self.labeled | self.pool)
        self.withheld = self.withheld | group_members
        self._exclude(group_members, f"Other samples in a group that was drawn for {split_name}")
        return drawn

    def _exclude_copies(self, originals: np.ndarray, reason: str) -> None:
        copies = expand_mask(originals, self.duplicate_groups) & (self.labeled | self.pool)
        self.withheld = self.withheld | copies & self.pool
        self._exclude(copies, reason)

    def _exclude(self, mask: np.ndarray, reason: str) -> None:
        self.exclusions[reason] = mask
        self.labeled = self.labeled & ~mask
        self.pool = self.pool & ~mask

    def _subsample_labels(self, keep_labels: int | float, *, is_single_label: bool) -> None:
        label_count = int(self.labeled.sum())
        class_count = self.sampler.class_count
        is_count = isinstance(keep_labels, int)
        if is_count and not class_count <= keep_labels <= label_count:
            raise ConfigError(
                f"data.keep_labels: {keep_labels} must lie between the {class_count:,} classes and "
                f"the {label_count:,} training labels. Set it to null to use every label."
            )
        keep_count = round(keep_labels if is_count else keep_labels * label_count)
        kept = self.sampler.sample_stratified(
            self.labeled, keep_count, "keep", equal_classes=is_single_label and is_count
        )
        # A label that is visible only because a person chose to edit it is no random draw.
        self.is_random = self.is_random & (kept | self.is_spot_check | ~self.labeled)
        self.hidden = self.labeled & ~kept & ~self.is_edited
        self.labeled = self.labeled & ~self.hidden
        self.pool = self.pool | self.hidden

    def _draw_validation(self, data: DataConfig) -> np.ndarray:
        sampler = self.sampler
        rare_classes = sampler.count_by_class(self.labeled) < MIN_CLASS_SIZE_FOR_VAL
        rare_samples = sampler.find_class_members(rare_classes) & self.labeled
        eligible = self._candidates & ~sampler.expand_to_groups(rare_samples)
        drawn = sampler.sample_bernoulli(eligible, data.val_fraction, "val")
        if data.keep_labels is None:
            return drawn
        # New labels change a subsample anyway, so its classes can get exact proportions.
        subsample = eligible & ~sampler.expand_to_groups(self.is_edited & eligible)
        val_count = round(data.val_fraction * subsample.sum())
        stratified = sampler.sample_stratified(subsample, val_count, "val", equal_classes=False)
        return drawn & ~subsample | stratified

    def _check_pool(self, data: DataConfig) -> None:
        if self.pool.any():
            return
        cause = ""
        if withheld_count := int(self.withheld.sum()):
            cause = (
                f" {withheld_count:,} samples are copies of test or validation samples, or share "
                f"their groups (data.val_fraction is {data.val_fraction})."
            )
        raise DataError(
            f"The pool is empty, so there is nothing to pseudo-label.{cause} Add files to "
            "unlabelled/, or hide some labels with data.keep_labels."
        )

    def _draw_calibration(self, fraction: float, spot_checks: np.ndarray) -> None:
        """Draw without stratification, so that the samples are distributed like the pool."""
        drawn = self.sampler.sample_bernoulli(self._candidates, fraction, "calibration")
        drawn = self._remove_trained_copies(drawn, "calibration")
        self.calibration = drawn | spot_checks
        self.labeled = self.labeled & ~drawn
        self.pool = self.pool | drawn

    def _check_calibration_size(
        self, data: DataConfig, deliver: DeliverConfig, label_count: int
    ) -> None:
        """Count a group once, since its labels are correlated, unless they are spot checks."""
        assert deliver.target_precision is not None
        required_count = compute_min_calibration_size(deliver.target_precision, deliver.risk)
        given_groups = self.sampler.group_ids[self.calibration & ~self.is_spot_check]
        spot_check_count = int((self.calibration & self.is_spot_check).sum())
        actual_count = len(np.unique(given_groups)) + spot_check_count
        if actual_count < required_count:
            raise ConfigError(
                f"deliver.target_precision: {deliver.target_precision} needs at least "
                f"{required_count:,} calibration labels even if none is wrong, and there are "
                f"{actual_count:,} among {label_count:,} randomly drawn labels (a group of given "
                f"labels counts once). Label {required_count - actual_count:,} more samples under "
                "Spot check in `ups review`, raise data.calibration_fraction (now "
                f"{data.calibration_fraction}), or lower the target."
            )
