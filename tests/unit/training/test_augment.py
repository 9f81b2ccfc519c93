import pytest
import torch
from torchvision.transforms.v2 import functional as reference

from ups.config.train import TrainConfig
from ups.models.inputs import convert_to_model_input
from ups.training import randaugment
from ups.training.augment import Augmentation, get_training_side

NO_STRENGTH = {"shift": 0, "warp": 0, "colour": 0, "cutout": 0}


def create_rows(*shape):
    torch.manual_seed(0)
    return torch.randint(256, shape, dtype=torch.uint8)


@pytest.mark.parametrize("kind", ["standard", "randaugment", "strong"])
def test_parameters_are_shared_by_frames_and_differ_between_samples(kind):
    clips = create_rows(1, 1, 16, 16, 3).expand(9, 4, 16, 16, 3)
    outputs, _ = Augmentation(TrainConfig(augment=kind, warp=0.3))(clips)
    assert torch.allclose(outputs, outputs[:, :, :1], atol=1e-6)
    assert len(outputs.flatten(1).unique(dim=0)) == 9
    assert 0 <= outputs.min() <= outputs.max() <= 1


def test_zero_strength_only_mirrors():
    rows = create_rows(20, 8, 8, 3)
    inputs = convert_to_model_input(rows)
    outputs, _ = Augmentation(TrainConfig(**NO_STRENGTH))(rows)
    is_unchanged = (outputs == inputs).flatten(1).all(1)
    is_mirrored = (outputs == inputs.flip(-1)).flatten(1).all(1)
    assert (is_unchanged ^ is_mirrored).all()
    assert 0 < is_unchanged.sum() < 20


@pytest.mark.parametrize(
    ("name", "magnitude", "apply_reference"),
    [
        ("identity", 1, lambda images: images),
        ("brightness", -0.5, lambda images: reference.adjust_brightness(images, 0.55)),
        ("color", 0.5, lambda images: reference.adjust_saturation(images, 1.45)),
        ("contrast", -1, lambda images: reference.adjust_contrast(images, 0.1)),
        ("sharpness", 1, lambda images: reference.adjust_sharpness(images, 1.9)),
        ("posterize", 0.75, lambda images: reference.posterize(images, 5)),
        ("solarize", 0.5, lambda images: reference.solarize(images, 127.5)),
        ("autocontrast", 0.1, reference.autocontrast),
        ("equalize", 0.1, reference.equalize),
    ],
)
def test_photometric_operations_match_torchvision(name, magnitude, apply_reference):
    images = create_rows(4, 3, 24, 24) // 2 + 30
    magnitudes = dict.fromkeys(randaugment.OPERATIONS, torch.zeros(4))
    magnitudes[name] = torch.full((4,), float(magnitude))
    actual = 255 * randaugment.apply_photometric_operations(images[:, :, None] / 255, magnitudes)
    errors = (actual[:, :, 0] - apply_reference(images)).abs()
    assert errors[..., 1:-1, 1:-1].max() <= 1.001  # torchvision truncates, and skips the border


def test_each_sample_draws_three_operations_uniformly():
    torch.manual_seed(0)
    magnitudes = randaugment.compute_magnitudes(torch.rand(5000, 9), is_strong=False)
    for name, values in magnitudes.items():
        draw_counts = values.abs() / randaugment.PAPER_MAGNITUDE
        assert draw_counts.mean() == pytest.approx(3 / 14, abs=0.035)
        assert (values.min() < 0) == (name in randaugment.SIGNED_OPERATIONS)


@pytest.mark.parametrize("mixing", [{"mixup": 1}, {"cutmix": 1}, {"mixup": 1, "cutmix": 1}])
def test_partner_weights_equal_the_fraction_of_partner_pixels(mixing):
    torch.manual_seed(0)
    is_white = torch.arange(32) % 2
    rows = (255 * is_white).byte().view(-1, 1, 1, 1).expand(-1, 16, 16, 1)
    settings = NO_STRENGTH | {"cutout": mixing.get("cutmix", 0)} | mixing
    outputs, partner_weights = Augmentation(TrainConfig(**settings))(rows)
    assert partner_weights.mean() > 0.1
    torch.testing.assert_close((outputs.mean((1, 2, 3)) - is_white).abs(), partner_weights)


@pytest.mark.parametrize(
    ("shape", "expected_sides"),
    [
        ((32, 32), [16, 24, 32]),
        ((28, 28), [16, 24, 28]),
        ((4, 64, 64), [32, 48, 64]),
        ((8, 8), [8] * 3),
    ],
)
def test_resolution_increases_to_the_stored_size(shape, expected_sides):
    rows = create_rows(2, *shape, 3)
    sides = [get_training_side(shape[-1], progress, 0.8) for progress in (0, 0.5, 0.8)]
    shapes = [Augmentation(TrainConfig())(rows, side)[0].shape for side in sides]
    assert shapes == [(2, 3, *shape[:-2], side, side) for side in expected_sides]
    assert get_training_side(shape[-1], 0, 0) == shape[-1]
