import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from ups.artifacts.backbone import METADATA_FILE_NAME
from ups.artifacts.class_embeddings import read_class_embeddings, write_class_embeddings
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import write_json
from ups.config.model import ModelConfig
from ups.errors import ConfigError
from ups.features.defaults import DINOV2_BASE, OPEN_CLIP_WEIGHTS_FILE_NAME, SIGLIP2_BASE
from ups.features.prompts import embed_class_names, format_prompt

VOCABULARY = {"<pad>": 0, "<unknown>": 1, "a": 2, "cat": 3, "dog": 4}
CONFIG = ModelConfig(name=DINOV2_BASE, extra_backbones=[SIGLIP2_BASE], prompt="a {}")
OPEN_CLIP_NAMES = {
    "embeddings.position_embedding.weight": "positional_embedding",
    "embeddings.": "",
    "encoder.layers": "transformer.resblocks",
    "final_layer_norm": "ln_final",
    "layer_norm": "ln_",
    "self_attn.q_proj.": "attn.in_proj_",
    "self_attn": "attn",
    "fc1": "c_fc",
    "fc2": "c_proj",
    "head": "text_projection",
}


def save_reference_model(directory):
    """Save a random SigLIP text model of the transformers library in OpenCLIP's layout."""
    from transformers import SiglipTextConfig, SiglipTextModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "num_attention_heads": 2, "max_position_embeddings": 4}
    config = SiglipTextConfig(vocab_size=5, intermediate_size=32, num_hidden_layers=2, **sizes)
    model = SiglipTextModel(config).eval().requires_grad_(False)
    source = {key.removeprefix("text_model."): value for key, value in model.state_dict().items()}
    state = {}
    for key, value in source.items():
        if "q_proj" in key:
            value = torch.cat([source[key.replace("q_proj", f"{name}_proj")] for name in "qkv"])
        for old_name, new_name in OPEN_CLIP_NAMES.items():
            key = key.replace(old_name, new_name)
        state[f"text.{key}"] = value
    save_file(state, directory / OPEN_CLIP_WEIGHTS_FILE_NAME)
    tokenizer = Tokenizer(models.WordLevel(VOCABULARY, "<unknown>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(directory / "tokenizer.json"))
    return model


@pytest.fixture
def paths(tmp_path, monkeypatch):
    def download_file(repository, file_name, cache_dir):
        return (tmp_path / file_name).resolve(strict=True)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_file)
    paths = ProjectPaths(tmp_path)
    paths.backbone.mkdir(parents=True)
    spec = dict.fromkeys(["arguments", "input_size", "mean", "std", "width", "clip_width"])
    encoders = {"architecture": "dino", "extra_encoders": [spec | {"architecture": "siglip"}]}
    write_json(paths.backbone / METADATA_FILE_NAME, spec | encoders)
    return paths


@pytest.mark.parametrize(
    ("class_name", "expected"),
    [("maple_tree", "a maple tree"), ("SeaLake", "a sea lake"), ("{0} Éclair!", "a 0 éclair")],
)
def test_prompt_is_lower_case_words(class_name, expected):
    assert format_prompt("A {}.", class_name) == expected


def test_stored_embeddings_equal_those_of_the_reference_model(paths):
    model = save_reference_model(paths.root)
    expected = model(torch.tensor([[2, 3, 0, 0], [2, 4, 1, 4]])).pooler_output.numpy()
    classes = ["Cat", "dog_or_dog_or_cat"]

    write_class_embeddings(
        paths.class_embeddings, classes, embed_class_names(classes, CONFIG, paths)
    )

    block_name, vectors = read_class_embeddings(paths.class_embeddings)
    assert block_name == "siglip/pooled"
    assert vectors == pytest.approx(expected / np.linalg.norm(expected, axis=1)[:, None], abs=1e-5)


@pytest.mark.parametrize("update", [{"prompt": None}, {"extra_backbones": []}, {"frozen": False}])
def test_names_are_not_embedded_without_a_prompt_and_a_frozen_text_tower(paths, update):
    embeddings = embed_class_names(["cat"], CONFIG.model_copy(update=update), paths)
    write_class_embeddings(paths.class_embeddings, ["cat"], embeddings)
    assert read_class_embeddings(paths.class_embeddings) is None


def test_failed_download_names_the_setting(paths):
    with pytest.raises(ConfigError, match=r"model\.prompt: null"):
        embed_class_names(["cat"], CONFIG, paths)
