"""The description of a model that model.safetensors stores with its weights. Needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open

from ups.artifacts.labels import LabelSpace
from ups.artifacts.tables import decode_metadata, translate_read_errors
from ups.config.infer import InferConfig
from ups.config.model import ModelConfig
from ups.config.train import TrainConfig


@dataclass(frozen=True)
class ModelSpec:
    """Everything that is needed to construct, train and score a model.

    Attributes:
        space: The task and its classes.
        stored_shape: The shape of a row of pixels.npy: ([frames,] side, side, channels), or
            (width,) for embeddings.
        backbone: The content of backbone.json.
        model: The `model` section.
        train: The `train` section, with the generation's overrides.
        seed: The run's seed.
        generation: The generation's index.
        logit_scale: Multiplies the logits in inference.
        infer: The delivered model's inference settings; None for other models.
        pixel_mapping: The intensity range that was fitted in decoding, if any.
    """

    space: LabelSpace
    stored_shape: tuple[int, ...]
    backbone: dict[str, Any]
    model: ModelConfig
    train: TrainConfig
    seed: int
    generation: int
    logit_scale: float = 1.0
    infer: InferConfig | None = None
    pixel_mapping: dict[str, Any] | None = None

    @property
    def reads_features(self) -> bool:
        """Whether the model's input is embeddings or frozen features rather than pixels."""
        is_frozen = self.backbone["frozen"] and not self.train.lora_rank
        return is_frozen or len(self.stored_shape) == 1

    def to_metadata(self) -> dict[str, Any]:
        """Return the JSON-serializable form, with the keys of format version 1."""
        return self.space.metadata | {
            "stored_shape": list(self.stored_shape),
            "backbone": self.backbone,
            "model": self.model.model_dump(),
            "train": self.train.model_dump(),
            "seed": self.seed,
            "generation": self.generation,
            "sharpness": self.logit_scale,
            "infer": self.infer and self.infer.model_dump(),
            "pixel_mapping": self.pixel_mapping,
        }

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self:
        """Invert `to_metadata`. Other keys are ignored."""
        return cls(
            space=LabelSpace.from_metadata(dict(metadata)),
            stored_shape=tuple(metadata["stored_shape"]),
            backbone=metadata["backbone"],
            model=ModelConfig.parse(metadata["model"], "model"),
            train=TrainConfig.parse(metadata["train"], "train"),
            seed=metadata["seed"],
            generation=metadata["generation"],
            logit_scale=metadata["sharpness"],
            infer=metadata["infer"] and InferConfig.parse(metadata["infer"], "infer"),
            pixel_mapping=metadata.get("pixel_mapping"),
        )


def read_model_spec(path: Path) -> ModelSpec:
    """Read the spec of the model file at `path` without loading its weights."""
    with translate_read_errors(path, SafetensorError, KeyError), safe_open(path, "np") as file:
        return ModelSpec.from_metadata(decode_metadata(file.metadata()["ups"], path))
