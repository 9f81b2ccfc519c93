from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ups.splitting.sampling import GroupSampler, hash_strings


@given(st.lists(st.integers(1, 12), min_size=1, max_size=6), st.integers(0, 99), st.data())
def test_equal_class_draw_matches_round_robin(class_sizes, seed, data):
    classes = np.repeat(np.arange(len(class_sizes)), class_sizes)
    indices = np.arange(len(classes))
    keys = hash_strings(map(str, indices))
    sampler = GroupSampler(seed, keys, indices, indices, classes, len(class_sizes))
    sample_count = data.draw(st.integers(len(class_sizes), len(classes)))
    all_samples = np.ones(len(classes), bool)
    round_robin = [
        index for rank in range(12) for index, size in enumerate(class_sizes) if size > rank
    ]

    drawn = sampler.sample_stratified(all_samples, sample_count, "keep", equal_classes=True)
    larger = sampler.sample_stratified(all_samples, sample_count + 1, "keep", equal_classes=True)

    expected_counts = sorted(Counter(round_robin[:sample_count]).values())
    assert sorted(sampler.count_by_class(drawn)) == expected_counts
    assert (larger >= drawn).all()
