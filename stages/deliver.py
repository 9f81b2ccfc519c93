"""Deliver the pool's labels, the samples to label next, and the given labels to check."""

from ups.artifacts.predictions import PredictionReader
from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_array, read_json, read_table, write_json
from ups.config.deliver import DeliverConfig
from ups.config.select import SelectConfig
from ups.delivery.calibration import fit_calibration
from ups.delivery.edits import back_up_edited_table
from ups.delivery.evidence import Method, read_crossfit, select_evidence
from ups.delivery.label_issues import find_label_issues
from ups.delivery.policy import (
    build_acceptance,
    create_policy,
    get_unlabeled_mask,
    set_certified_threshold,
)
from ups.delivery.tables import (
    build_label_next_table,
    build_labels_table,
    insert_known_labels,
    read_candidates,
)
from ups.delivery.thresholds import set_estimated_thresholds
from ups.runtime.context import StageContext, logger, run_stage
from ups.selection.ood import NO_OOD_THRESHOLD, detect_ood_samples
from ups.spreadsheets.predictions import append_review_columns
from ups.spreadsheets.writer import write_sheet


def main(context: StageContext) -> None:
    paths = context.paths
    final = paths.final
    samples_path = paths.get_samples_path(context.seed)
    calibration_path = paths.get_calibration_path(context.seed)
    context.track_inputs(samples_path, calibration_path, paths.crossfit, paths.chosen.uncertainty)
    context.track_inputs(final.verdict, final.uncertainty, final.embeddings)
    generation = read_json(final.verdict)["generation"]
    config = context.get_config(DeliverConfig)
    select_config = context.get_config(SelectConfig, generation)
    samples = Samples(samples_path)
    calibration_labels = read_table(calibration_path)[0]
    reader = PredictionReader(final.uncertainty)
    crossfit = read_crossfit(paths.crossfit, samples)
    evidence = select_evidence(samples, crossfit, {generation: paths.chosen.uncertainty})

    ood_threshold = NO_OOD_THRESHOLD
    if select_config.drop_foreign and samples.space.is_single_label:
        reference_reader = PredictionReader(paths.chosen.uncertainty)
        ood_threshold = detect_ood_samples(samples, reader, reference_reader)[0]
    fit = None if evidence.method is Method.NONE else fit_calibration(evidence, generation)
    policy = create_policy(samples.space, select_config, config, ood_threshold, fit)
    row_mask = get_unlabeled_mask(samples)
    candidates = read_candidates(reader, row_mask, policy)
    guarantee_statement = None
    if config.target_precision:
        policy, guarantee_statement = set_certified_threshold(
            policy, candidates, samples, calibration_labels, config
        )
    elif fit:
        policy = set_estimated_thresholds(policy, candidates, fit, config.estimated_precision)
    insert_known_labels(samples, row_mask, candidates, calibration_labels)
    acceptance = build_acceptance(
        policy, candidates, samples.space, evidence.method, config, guarantee_statement
    )
    logger.info("%s", acceptance["statement"])
    write_json(context.register_output(final.acceptance), acceptance)

    tables = {
        final.labels: build_labels_table(samples, row_mask, candidates, policy),
        final.label_next: build_label_next_table(
            samples,
            row_mask,
            candidates,
            read_array(final.embeddings),
            calibration_labels,
            config.label_next,
        ),
        final.label_issues: append_review_columns(
            find_label_issues(crossfit, generation, samples.ids), ["given"]
        ),
    }
    temporary_paths = {path: context.register_output(path) for path in tables}
    for path, table in tables.items():
        write_sheet(temporary_paths[path], table)
    # Last, so that an edit that was saved while this stage ran is backed up too.
    for path, temporary_path in temporary_paths.items():
        back_up_edited_table(path, temporary_path, paths)


if __name__ == "__main__":
    run_stage("deliver", main)
