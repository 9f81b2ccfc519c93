import json

import numpy as np
import pytest
import timm
import torch

from ups.artifacts.backbone import METADATA_FILE_NAME, list_feature_blocks
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_json
from ups.config.model import ModelConfig
from ups.errors import ConfigError
from ups.features.backbone_directory import write_backbone_directory
from ups.features.extractor import FeatureExtractor
from ups.models.device import ComputeContext

COMPUTE = ComputeContext(torch.device("cpu"), torch.float32)


def save_local_model(root, name, architecture, **model_args):
    torch.manual_seed(0)
    model = timm.create_model(architecture, num_classes=0, **model_args).eval()
    directory = root / "models" / name
    timm.models.save_for_hf(model, directory, model_args=model_args, safe_serialization=True)
    return model


def write_backbone(root, stored_size, **settings):
    directory = root / "backbone"
    write_backbone_directory(directory, ModelConfig(**settings), stored_size, ProjectPaths(root))
    return directory, read_json(directory / METADATA_FILE_NAME)


def create_images(size):
    return np.random.default_rng(0).integers(256, size=(3, size, size, 3), dtype=np.uint8)


def normalize_images(images, model):
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    return ((torch.from_numpy(images) / 255 - mean) / std).movedim(-1, 1)


def test_model_args_of_a_local_directory_are_applied(tmp_path):
    model = save_local_model(tmp_path, "vit", "test_vit", num_heads=8, global_pool="max")
    config = json.loads((tmp_path / "models/vit/config.json").read_text())
    assert config["model_args"]["num_heads"] == 8
    images = create_images(160)
    expected = model(normalize_images(images, model)).detach().numpy()

    directory, _ = write_backbone(tmp_path, 160, name="models/vit")

    assert FeatureExtractor(directory, COMPUTE)(images) == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize(
    ("architecture", "expected_size"),
    [("vit_tiny_patch16_dinov3_qkvb", 112), ("levit_128s", 128), ("maxvit_pico_rw_256", 128)],
)
def test_automatic_input_size_is_one_that_the_model_supports(tmp_path, architecture, expected_size):
    _, metadata = write_backbone(tmp_path, 32, name=architecture, pretrained=False)

    assert metadata["input_size"] == expected_size


def test_unsupported_explicit_input_size_is_rejected(tmp_path):
    with pytest.raises(ConfigError, match=r"model\.input_size.*98.*256"):
        write_backbone(tmp_path, 32, name="maxvit_pico_rw_256", pretrained=False, input_size=98)


def test_blocks_cover_every_backbone_and_layer(tmp_path):
    transformer = save_local_model(tmp_path, "vit", "test_vit")
    save_local_model(tmp_path, "resnet", "test_resnet")
    images = create_images(160)
    inputs = normalize_images(images, transformer)
    layer = transformer.forward_intermediates(inputs, indices=[2], norm=True)[1][0]
    expected = torch.cat([transformer(inputs), layer.mean((2, 3)), layer.amax((2, 3))], 1)

    directory, metadata = write_backbone(
        tmp_path, 160, name="models/vit", extra_backbones=["models/resnet"], layers=[0.5]
    )
    features = FeatureExtractor(directory, COMPUTE)(images)

    blocks = list_feature_blocks(metadata, images.shape[1:])
    assert [block.name for block in blocks[:4]] == [
        "test_vit/pooled",
        "test_vit/layer3-mean",
        "test_vit/layer3-max",
        "test_resnet/pooled",
    ]
    assert features.shape == (3, sum(block.width for block in blocks))
    assert features[:, : expected.shape[1]] == pytest.approx(expected.detach().numpy(), abs=5e-3)


@pytest.mark.parametrize(("failure_count", "is_successful"), [(2, True), (3, False)])
def test_interrupted_download_is_retried(tmp_path, monkeypatch, failure_count, is_successful):
    create_model = timm.create_model
    failures = [Exception("peer closed connection")] * failure_count

    def download_model(name, pretrained, **arguments):
        if failures:
            raise failures.pop()
        return create_model(name, **arguments)

    monkeypatch.setattr(timm, "create_model", download_model)
    monkeypatch.setattr("ups.features.download.RETRY_DELAYS_SECONDS", (0, 0))
    if is_successful:
        assert write_backbone(tmp_path, 98, name="test_resnet")[1]["width"] == 96
    else:
        with pytest.raises(ConfigError, match=r"model\.name.*peer closed connection"):
            write_backbone(tmp_path, 98, name="test_resnet")
