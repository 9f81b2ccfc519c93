"""Train a new model on the manifest that the previous generation selected."""

from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_table
from ups.inference.stage_models import write_trained_model
from ups.runtime.context import StageContext, run_stage
from ups.training.stage_spec import create_model_spec


def main(context: StageContext) -> None:
    paths = context.paths
    samples_path = paths.get_samples_path(context.seed)
    manifest_path = paths.get_training_manifest_path(context.seed, context.generation)
    context.track_inputs(*paths.training_inputs, samples_path, manifest_path)
    samples = Samples(samples_path)
    write_trained_model(
        context,
        create_model_spec(context, samples),
        samples,
        read_table(manifest_path)[0],
        (samples_path, manifest_path),
        context.register_output(paths.get_generation_paths(context.seed, context.generation).model),
        calibrate=True,
    )


if __name__ == "__main__":
    run_stage("train", main)
