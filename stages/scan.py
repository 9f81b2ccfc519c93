"""List the samples and their labels, and report every error in them before any training."""

from ups.artifacts.validation import ValidationReport
from ups.config.data import DataConfig
from ups.errors import DataError
from ups.ingest.builder import build_catalog
from ups.ingest.contents import check_labeled_samples, index_contents, reconcile_copies
from ups.ingest.digests import SIZE_AND_MTIME, stat_files
from ups.ingest.label_files import list_files
from ups.ingest.origins import restore_origins
from ups.ingest.outputs import write_classes, write_files_table, write_labels_table
from ups.runtime.context import StageContext, logger, run_stage


def main(context: StageContext) -> None:
    paths = context.paths
    config = context.get_config(DataConfig)
    data_root = paths.root / config.path
    labels_root = paths.root / config.labels
    # track_inputs would read each small sample twice more, so the samples are tracked by status.
    data_paths = list_files(data_root)
    file_stats = stat_files(data_root, data_paths)
    context.track_inputs(paths.corrections)
    if not labels_root.resolve().is_relative_to(data_root.resolve()):
        context.track_inputs(labels_root)

    report = ValidationReport()
    correction_paths = [paths.corrections / name for name in list_files(paths.corrections)]
    catalog = build_catalog(config, paths.root, data_paths, correction_paths, report)
    cache_path = paths.work / "digests.npy"
    contents = index_contents(catalog, data_paths, file_stats, cache_path, context.thread_count)
    if catalog.archive_name is None:
        reconcile_copies(catalog, contents, report)
    if report.errors:
        check_labeled_samples(catalog, context.thread_count, report)
    report.raise_on_errors()
    restore_origins(catalog, contents, paths)

    write_files_table(context.register_output(paths.files), catalog, contents)
    write_classes(context.register_output(paths.classes), catalog)
    write_labels_table(context.register_output(paths.labels), catalog, contents, report.warnings)
    changed_stats = stat_files(data_root, data_paths) != file_stats
    if list_files(data_root) != data_paths or changed_stats[:, SIZE_AND_MTIME].any():
        raise DataError(f"{data_root} changed while it was scanned. Run the same command again.")
    logger.info(
        "Found %d samples (%s), %d labelled.",
        len(contents.sample_indices),
        catalog.kind,
        len(catalog.annotations.labels),
    )


if __name__ == "__main__":
    run_stage("scan", main)
