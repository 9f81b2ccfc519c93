"""The source video of each clip, and UCF-101's split lists."""

import re
from pathlib import Path

from ups.artifacts.validation import ValidationReport
from ups.ingest.catalog import Catalog
from ups.ingest.matching import SampleMatcher
from ups.spreadsheets.reader import translate_parse_errors

# v_Bowling_g08_c01 (UCF-101), talk_clip3, talk-Scene-012, abc_000010_000020 (Kinetics).
CLIP_NAME_PATTERN = re.compile(
    r"(.+?)[-_ ](?:(?:c|clip|cut|part|scene|seg|segment|chunk)[-_ ]?\d+|\d{6}_\d{6})\.\w+", re.I
)
UCF_LIST_PATTERN = re.compile(r"(?:train|test)list(\d\d)\.txt")


def find_source_videos(paths: list[str]) -> dict[int, str]:
    """Return the name of the source video for each path that has a clip number."""
    matches = enumerate(CLIP_NAME_PATTERN.fullmatch(path.rpartition("/")[2]) for path in paths)
    return {index: match[1] for index, match in matches if match}


def find_ucf_test_list(paths: list[Path]) -> Path | None:
    """Return the test list of the lowest-numbered split among `paths`."""
    lists = [(match[1], path) for path in paths if (match := UCF_LIST_PATTERN.fullmatch(path.name))]
    if not lists:
        return None
    split_number, path = min(lists)
    return path.with_name(f"testlist{split_number}.txt")


def apply_ucf_test_list(
    path: Path, catalog: Catalog, matcher: SampleMatcher, report: ValidationReport
) -> None:
    """Assign the listed clips to the test split. The catalog may have only some of the classes."""
    with translate_parse_errors(path):
        names = path.read_text("utf-8-sig").split()
    classes = {Path(sample_id).parent.name for sample_id in catalog.ids}
    matches = {
        name: matcher.find_by_suffix(name) for name in names if Path(name).parent.name in classes
    }
    for indices in matches.values():
        catalog.annotations.splits |= dict.fromkeys(indices, "test")
    missing_names = (name for name, indices in matches.items() if not indices)
    report.add_error(f"Clips in {path.name} with no file", missing_names)
