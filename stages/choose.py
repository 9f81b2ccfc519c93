"""Choose the generation to deliver and estimate its accuracy, without test or hidden labels."""

from ups.artifacts.samples import Samples
from ups.artifacts.tables import write_json
from ups.delivery.evidence import (
    add_calibration_labels,
    read_crossfit,
    read_pool_means,
    select_evidence,
)
from ups.delivery.verdict import build_verdict, select_generation
from ups.runtime.context import StageContext, logger, run_stage
from ups.storage.files import link_or_copy


def main(context: StageContext) -> None:
    paths = context.paths
    samples_path = paths.get_samples_path(context.seed)
    calibration_path = paths.get_calibration_path(context.seed)
    last_generation = len(context.get_param("generations")) - 1
    uncertainty_paths = {
        index: paths.get_generation_paths(context.seed, index).uncertainty
        for index in range(last_generation + 1)
    }
    context.track_inputs(
        samples_path, calibration_path, paths.crossfit, *uncertainty_paths.values()
    )
    samples = Samples(samples_path)
    evidence = select_evidence(samples, read_crossfit(paths.crossfit, samples), uncertainty_paths)
    generation = select_generation(evidence, last_generation)
    # Calibration labels must not influence the choice, or deliver.target_precision would not hold.
    pool_evidence = add_calibration_labels(
        evidence, generation, samples, calibration_path, uncertainty_paths[generation]
    )
    pool_means = read_pool_means(samples, uncertainty_paths[generation])
    verdict = build_verdict(evidence, pool_evidence, pool_means, generation, last_generation)
    logger.info("%s Delivering generation %d.", verdict["statement"], generation)
    write_json(context.register_output(paths.final.verdict), verdict)

    chosen = paths.get_generation_paths(context.seed, generation)
    manifest_path = paths.get_training_manifest_path(context.seed, generation)
    source_paths = (chosen.model, *chosen.inference_outputs, manifest_path)
    context.track_inputs(*source_paths)
    output_directory = context.register_output(paths.chosen.directory)
    output_directory.mkdir()
    for source_path in source_paths:
        link_or_copy(source_path, output_directory / source_path.name)


if __name__ == "__main__":
    run_stage("choose", main)
