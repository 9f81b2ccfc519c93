"""Time and memory of each stage and of `ups predict`, at one input size and at ten times it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

from benchmarks import synthetic_data
from benchmarks.runner import DELIVERY_STAGES, GENERATION_STAGES, PATHS, PREPARATION_STAGES
from benchmarks.timing import measure_module
from ups.project.overrides import Overrides

JOBS = [
    *((stage, "") for stage in (*PREPARATION_STAGES, "split")),
    *((stage, f"--generation={index}") for index in (0, 1) for stage in GENERATION_STAGES),
    *((stage, "") for stage in (*DELIVERY_STAGES, "report")),
]
SHORT_RUN = {"generations": 2, "train.steps": 300}
SMALL_MODEL = SHORT_RUN | {"model.width": 8, "infer.views": 1}


def time_stages(preset: str, overrides: Overrides, memory_limit: float | None = None) -> str:
    synthetic_data.enter_project(preset, overrides)
    commands = [(stage, f"stages.{stage} --seed=0 {option}") for stage, option in JOBS]
    commands.append(("predict", f"ups.cli.main predict {overrides['data.path']} --out out.parquet"))
    durations: Counter[str] = Counter()
    names_by_peak_memory = {}
    for name, command in commands:
        seconds, peak_memory = measure_module(command, memory_limit)
        durations[name] += round(seconds)
        names_by_peak_memory[peak_memory] = name
    max_memory = max(names_by_peak_memory)
    breakdown = ", ".join(f"{name} {seconds}" for name, seconds in durations.items())
    return (
        f"{durations.total()} s ({breakdown}), "
        f"at most {max_memory:.1f} GB ({names_by_peak_memory[max_memory]}), "
        f"pixels {PATHS.pixels.stat().st_size / 1e9:.1f} GB, "
        f"report {PATHS.final.report.stat().st_size / 1e6:.1f} MB"
    )


def compare_sizes(
    write_input: Callable[[int], Overrides], base_count: int, preset: str, overrides: Overrides
) -> Iterator[str]:
    for count in (base_count, 10 * base_count):
        Path(str(count)).mkdir()
        with chdir(str(count)):
            yield f"{count:,}: {time_stages(preset, write_input(count) | overrides)}"


def measure_scale_images() -> Iterator[str]:
    return compare_sizes(synthetic_data.write_images, 60_000, "scratch", SMALL_MODEL)


def measure_scale_classes() -> Iterator[str]:
    write_input = partial(synthetic_data.write_embeddings, class_count=1000, width=64)
    return compare_sizes(write_input, 15_000, "frozen", SHORT_RUN | {"data.keep_labels": 10_000})


def measure_scale_tags() -> Iterator[str]:
    write_input = partial(
        synthetic_data.write_embeddings, class_count=80, width=64, multi_label=True
    )
    return compare_sizes(write_input, 20_000, "frozen", SHORT_RUN)


def measure_scale_video() -> Iterator[str]:
    overrides = {"train.steps": 10, "train.batch_size": 8, "decode.size": 48, "infer.views": 1}
    return compare_sizes(synthetic_data.write_clips, 50, "scratch", SHORT_RUN | overrides)


def measure_scale_memory() -> Iterator[str]:
    """Run on more pixels than the memory limit. Resident memory includes reclaimable mappings."""
    overrides = SMALL_MODEL | {"decode.size": 128, "train.steps": 20, "train.batch_size": 32}
    yield time_stages("scratch", synthetic_data.write_images(40_000) | overrides, memory_limit=1.5)


CASES = [
    measure_scale_images,
    measure_scale_classes,
    measure_scale_tags,
    measure_scale_video,
    measure_scale_memory,
]
