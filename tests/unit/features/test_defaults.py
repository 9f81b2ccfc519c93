import pytest

from ups.config.model import ModelConfig
from ups.features import defaults


@pytest.mark.parametrize(
    ("image_count", "has_gpu", "expected"),
    [(1_200, False, 154), (10_000, False, 126), (60_000, False, 98), (60_000, True, 224)],
)
def test_enlarged_size_depends_on_the_available_compute(image_count, has_gpu, expected):
    assert defaults.choose_enlarged_size(image_count, has_gpu=has_gpu) == expected


def test_first_run_description_has_downloads_and_duration(monkeypatch):
    monkeypatch.setattr(defaults, "measure_core_gigaflops", lambda: 41)
    config = ModelConfig(
        name=defaults.DINOV2_BASE, extra_backbones=[defaults.SIGLIP2_BASE], int8=False
    )

    description = defaults.describe_first_run(config, 224, image_count=600, thread_count=2)

    assert "(346 MB) and ViT-B-16-SigLIP2 (1,535 MB)" in description
    assert "about 10 min" in description
