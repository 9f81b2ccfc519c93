"""The process behind the page's Run button: python -m ups.review.runner ROOT [TARGET...]"""

import signal
import sys
from pathlib import Path

from filelock import FileLock

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_json
from ups.errors import UpsError
from ups.orchestration.launcher import start_snakemake
from ups.review.paths import ReviewPaths
from ups.review.runs import write_run_state
from ups.review.snapshot import update_snapshot
from ups.review.store import LabelStore


def run_pipeline(root: Path, targets: list[str]) -> None:
    """Run Snakemake and record the outcome. Also save the labels made meanwhile."""
    paths = ReviewPaths(ProjectPaths(root))
    with FileLock(paths.run_lock):
        outcome = {"status": "failed", "error": "The run failed. See the log."}
        try:
            process = start_snakemake(root, [*targets, "--cores", "all"])
            try:
                exit_status = process.wait()
            finally:
                process.wait()  # after SIGINT, Snakemake first records the finished stages
                LabelStore(paths).flush_journal()
            update_snapshot(paths)
            if exit_status == 0:
                outcome = {"status": "succeeded"}
        except UpsError as error:
            outcome["error"] = str(error)
        except KeyboardInterrupt:
            outcome = {"status": "stopped"}
        finally:
            write_run_state(paths, **(read_json(paths.run_state) | outcome))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores SIGINT
    run_pipeline(Path(sys.argv[1]), sys.argv[2:])
