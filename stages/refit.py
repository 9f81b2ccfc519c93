"""Write the delivered model: the chosen generation, retrained with the held-out labels added."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ups.artifacts.predictions import PredictionReader
from ups.artifacts.samples import Samples, build_manifest_rows
from ups.artifacts.tables import read_array, read_table
from ups.config.infer import InferConfig
from ups.inference.sharded import ShardedInference
from ups.inference.similarity import compute_prototypes
from ups.inference.stage_models import copy_model, write_trained_model
from ups.models.spec import read_model_spec
from ups.runtime.context import StageContext, run_stage
from ups.storage import files


def main(context: StageContext) -> None:
    chosen = context.paths.chosen
    final = context.paths.final
    samples_path = context.paths.get_samples_path(context.seed)
    context.track_inputs(*context.paths.training_inputs, samples_path, chosen.directory)
    samples = Samples(samples_path)
    config = InferConfig.parse(PredictionReader(chosen.uncertainty).metadata["infer"], "infer")
    spec = replace(read_model_spec(chosen.model), infer=config)
    model_path = context.register_output(final.model)

    holdout_indices = np.flatnonzero(samples.table["held_out"].to_numpy())
    if len(holdout_indices):
        targets = samples.get_targets(holdout_indices)
        sample_ids = samples.ids.take(holdout_indices)
        holdout_rows = build_manifest_rows(samples.space, sample_ids, "labelled", targets)
        # The first table provides the schema metadata.
        manifest = pa.concat_tables([read_table(chosen.manifest)[0], holdout_rows])
        sources = samples_path, chosen.manifest
        write_trained_model(context, spec, samples, manifest, sources, model_path)
        ShardedInference(context, samples, model_path, config).write_outputs(final)
    else:
        copy_model(chosen.model, model_path, spec, context.paths.backbone)
        for source, target in zip(chosen.inference_outputs, final.inference_outputs, strict=True):
            files.link_or_copy(source, context.register_output(target))

    files.link_or_copy(context.paths.backbone, context.register_output(final.backbone))
    embeddings = read_array(files.get_temporary_path(final.embeddings))
    with context.register_output(final.prototypes).open("wb") as file:
        np.save(file, compute_prototypes(samples, embeddings).sums)


if __name__ == "__main__":
    run_stage("refit", main)
