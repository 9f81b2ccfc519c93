import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

from benchmarks.near_duplicates import create_copy
from tests.support.inputs import create_noise
from tests.unit.media.helpers import decode_image
from ups.media.digests import hash_sample
from ups.media.duplicates import find_duplicate_groups
from ups.media.neighbors import find_isolated_pairs


def find_groups(rows):
    pixels = np.array(rows, np.uint8)
    return find_duplicate_groups(pixels, np.array(list(map(hash_sample, pixels)))).tolist()


def create_photo(index):
    return np.array(Image.fromarray(create_noise(str(index), (6, 6, 3))).resize((64, 64)))


@pytest.mark.parametrize("size", [8, 32, 100])
def test_copies_join_their_originals(size):
    photos = list(map(create_photo, range(30)))
    copies = [create_copy(photo, 0.75, "JPEG", 75) for photo in photos[:5]]
    rows = [decode_image(sample, size=size) for sample in (*photos, *copies, photos[7])]
    assert find_groups(rows) == [*range(30), *range(5), 7]


def test_clips_are_compared_in_several_frames():
    clips = np.array([[create_photo(0), create_photo(index)] for index in range(20)])
    assert find_groups([*clips, clips[3] | 1]) == [*range(20), 3]


def test_fixed_camera_photos_with_small_defects_stay_separate():
    rng = np.random.default_rng(0)
    photos = create_photo(0) * 0.8 + 20 + rng.normal(0, 2, (300, 64, 64, 3))
    for photo, position in zip(photos[::2], rng.permutation(225), strict=False):
        top, left = 4 * np.array(divmod(position, 15))
        photo[top : top + 3, left : left + 3] = 255
    assert find_groups(photos) == list(range(300))


def test_defect_separates_otherwise_equal_photos():
    photos = list(map(create_photo, range(30)))
    defective = photos[0].copy()
    defective[20:24, 20:24] = 255
    assert find_groups([*photos, defective]) == list(range(31))


def test_uniform_images_of_adjacent_grey_levels_stay_separate():
    assert find_groups([np.full((8, 8, 1), level) for level in range(50)]) == list(range(50))


def test_digits_stay_separate():
    from sklearn.datasets import load_digits

    digits = load_digits().images[..., None] * 15
    assert find_groups(digits) == list(range(len(digits)))


def test_forest_finds_the_pairs_of_an_exhaustive_search():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1500, 32)).astype(np.float32)
    points[1300:] = points[:200] + rng.normal(0, 0.1, (200, 32))
    distances = cdist(points, points)
    scales = np.sort(distances, axis=1)[:, 12]
    expected = np.argwhere(np.triu(distances < 0.3 * np.minimum.outer(scales, scales), 1))
    assert len(expected) == 200
    np.testing.assert_array_equal(find_isolated_pairs(points, 12, 0.3), expected)
