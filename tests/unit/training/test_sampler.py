import numpy as np
import pytest
from scipy.sparse import csr_array

from benchmarks.trainers import create_striped_dataset
from ups.artifacts.samples import build_manifest_rows
from ups.config.train import TrainConfig
from ups.training.sampler import StratifiedBatchSampler, TrainingSet


def create_sampler(labeled_count, pseudo_count, negative_count, **settings):
    counts = [labeled_count, pseudo_count, negative_count]
    targets = np.repeat(np.int8([[1, 0], [0, 1], [-1, 0]]), counts, axis=0)
    indices = np.arange(len(targets))
    training_set = TrainingSet(indices, indices < labeled_count, csr_array(targets))
    return StratifiedBatchSampler(training_set, TrainConfig(**settings), (0, 0))


def test_true_labels_keep_their_batch_fraction_and_epochs_cover_each_sample():
    sampler = create_sampler(10, 850, 0, batch_size=100, labelled_share=0.15)
    indices = np.concatenate([sampler.sample_batch(step) for step in range(10)])
    assert np.bincount(indices).tolist() == [15] * 10 + [1] * 850
    assert sampler.compute_class_frequencies() == pytest.approx([0.3, 1.7], abs=1e-3)


def test_paper_batches_are_half_positive_and_its_epoch_repeats_the_positives():
    paper = {"labelled_share": 0, "negative_share": 0.5, "steps": None, "epochs": 2}
    sampler = create_sampler(40, 160, 1800, batch_size=100, **paper)
    assert sampler.quotas == (10, 40, 50)
    assert sampler.step_count == 2 * 36


def test_training_set_decodes_a_manifest():
    samples = create_striped_dataset(6, (8, 8, 1)).create_samples()
    targets = np.int8([[0, 1, 0], [-1, 0, -1]])
    manifest = build_manifest_rows(samples.space, samples.ids.take([4, 2]), "pseudo", targets)
    training_set = TrainingSet.from_manifest(manifest, samples)
    assert training_set.sample_indices.tolist() == [4, 2]
    assert training_set.targets.toarray().tolist() == targets.tolist()
    assert not training_set.labeled_mask.any()
