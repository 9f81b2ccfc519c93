"""Builds the spec of the model that a stage trains. Needs no torch."""

from dataclasses import replace

from ups.artifacts.backbone import METADATA_FILE_NAME
from ups.artifacts.samples import Samples
from ups.artifacts.tables import open_table, read_array, read_json
from ups.config.model import ModelConfig
from ups.config.train import TrainConfig
from ups.models.spec import ModelSpec
from ups.runtime.context import StageContext


def get_default_logit_scale(spec: ModelSpec) -> float:
    """A network that learns its own features is overconfident, so it needs a smaller scale."""
    return 1 + (6 if spec.reads_features else 2) * spec.train.label_smoothing


def create_model_spec(context: StageContext, samples: Samples) -> ModelSpec:
    paths = context.paths
    spec = ModelSpec(
        space=samples.space,
        stored_shape=read_array(paths.pixels).shape[1:],
        backbone=read_json(paths.backbone / METADATA_FILE_NAME),
        model=context.get_config(ModelConfig),
        train=context.get_config(TrainConfig),
        seed=context.seed,
        generation=context.generation,
        pixel_mapping=open_table(paths.rows)[1].get("pixel_mapping"),
    )
    return replace(spec, logit_scale=get_default_logit_scale(spec))
