"""Predict each given label with models that were trained without it."""

from dataclasses import replace

from ups.artifacts.samples import Samples
from ups.config.train import TrainConfig
from ups.inference.crossfit import write_crossfit
from ups.inference.stage_crossfit import cross_fit_in_stage
from ups.runtime.context import StageContext, run_stage
from ups.training.stage_spec import create_model_spec


def main(context: StageContext) -> None:
    samples_path = context.paths.get_samples_path(context.seed)
    context.track_inputs(*context.paths.training_inputs, samples_path)
    samples = Samples(samples_path)
    train_config = context.get_config(TrainConfig, 0)
    spec = replace(create_model_spec(context, samples), train=train_config, generation=0)
    known_mask = samples.get_split_mask("labelled", "val")
    write_crossfit(
        context.register_output(context.paths.crossfit),
        samples.space,
        samples.ids.filter(known_mask),
        cross_fit_in_stage(context, spec, samples, known_mask),
    )


if __name__ == "__main__":
    run_stage("audit", main)
