"""Write report.html, generations.csv and summary.json, and print the run's closing table."""

from ups.artifacts.tables import write_json
from ups.config.select import SelectConfig
from ups.metrics.summary import build_summary
from ups.report.page import Report
from ups.runtime.context import StageContext, logger, run_stage


def main(context: StageContext) -> None:
    paths = context.paths
    final = paths.final
    seeds = context.get_param("seeds")
    generation_count = len(context.get_param("generations"))
    context.track_inputs(paths.pixels, paths.get_ground_truth_path(seeds[0]))
    context.track_inputs(*map(paths.get_seed_directory, seeds))
    context.track_inputs(final.verdict, final.acceptance, final.uncertainty)
    context.track_inputs(final.labels, final.label_next, final.label_issues)

    report = Report(paths, seeds, generation_count)
    html = report.render_html(context.get_config(SelectConfig, report.generation))
    context.register_output(final.report).write_text(html, encoding="utf-8")
    report.history.write_csv(context.register_output(final.directory / "generations.csv"))
    seed_metrics = report.history.metrics[report.generation]
    summary = build_summary(report.verdict, report.acceptance, seed_metrics)
    write_json(context.register_output(final.summary), summary)

    logger.info("\n%s\n", report.history.format_text())
    logger.info("%s\n%s", report.verdict["statement"], report.acceptance["statement"])
    logger.info(
        "Generation %d is delivered. The report is %s. To label more, run `ups review`.",
        report.generation,
        final.report,
    )


if __name__ == "__main__":
    run_stage("report", main)
