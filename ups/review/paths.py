"""The location of each file that `ups review` writes."""

from pathlib import Path

from ups.artifacts.paths import ProjectPaths


class ReviewPaths:
    """The review files of one project."""

    def __init__(self, project: ProjectPaths) -> None:
        self.project = project
        self.table = project.review_table
        self.rounds = project.review_rounds
        self.run_log = project.logs / "review-run.txt"

        self.work = project.work / "review"
        self.journal = self.work / "journal.json"
        self.table_lock = self.work / "table.lock"
        self.snapshot = self.work / "snapshot"
        self.snapshot_lock = self.work / "snapshot.lock"
        self.run_state = self.work / "run.json"
        self.run_lock = self.work / "run.lock"


def get_file_signatures(*paths: Path) -> list[list[int] | None]:
    """Return values that change when a file is replaced or edited, with None for a missing file."""
    signatures: list[list[int] | None] = []
    for path in paths:
        try:
            stat = path.stat()
        except FileNotFoundError:
            signatures.append(None)
        else:
            signatures.append([stat.st_ino, stat.st_size, stat.st_mtime_ns])
    return signatures
