"""Score every sample with several stochastic passes."""

from ups.artifacts.samples import Samples
from ups.config.infer import InferConfig
from ups.inference.sharded import ShardedInference
from ups.runtime.context import StageContext, run_stage


def main(context: StageContext) -> None:
    paths = context.paths.get_generation_paths(context.seed, context.generation)
    samples_path = context.paths.get_samples_path(context.seed)
    context.track_inputs(*context.paths.model_inputs, samples_path, paths.model)
    config = context.get_config(InferConfig)
    ShardedInference(context, Samples(samples_path), paths.model, config).write_outputs(paths)


if __name__ == "__main__":
    run_stage("infer", main)
