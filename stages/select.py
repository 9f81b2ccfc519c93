"""Select the confident and certain labels into the next generation's manifest."""

from ups.artifacts.samples import Samples
from ups.config.select import SelectConfig
from ups.runtime.context import StageContext, run_stage
from ups.selection.outputs import write_selection
from ups.selection.selector import PseudoLabelSelector


def main(context: StageContext) -> None:
    paths = context.paths.get_generation_paths(context.seed, context.generation)
    samples_path = context.paths.get_samples_path(context.seed)
    context.track_inputs(samples_path, paths.uncertainty, paths.neighbors)
    selector = PseudoLabelSelector(
        Samples(samples_path),
        paths,
        context.get_config(SelectConfig),
        context.generation,
        thread_count=context.thread_count,
    )
    write_selection(
        selector,
        context.register_output(paths.manifest),
        context.register_output(paths.decisions),
        store_rule=bool(context.params["train"].get("reselect_steps")),
    )


if __name__ == "__main__":
    run_stage("select", main)
