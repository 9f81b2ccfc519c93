"""Start, stop and monitor the pipeline run that the page requests.

The run is a separate process (`ups.review.runner`) in its own session, and its state is in files.
It therefore survives the server, and a restarted server continues to report its progress.
"""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from filelock import FileLock, Timeout

from ups.artifacts.tables import read_json, write_json
from ups.review.paths import ReviewPaths
from ups.storage.files import write_atomically

LOG_TAIL_LINE_COUNT = 200
JOB_PATTERN = re.compile(r"^Job \d+: ([\w@-]+)", re.MULTILINE)
PROGRESS_PATTERN = re.compile(r"^(\d+) of (\d+) steps", re.MULTILINE)
# StageContext logs this when a stage raises.
FAILURE_PATTERN = re.compile(r"^[\d:, -]+ failed: (.*)", re.MULTILINE | re.DOTALL)
# These stages start only after `scan` is recorded, if it runs at all.
STAGES_AFTER_SCAN = {"decode", "split", "features", "train", "infer", "select", "deliver", "report"}


def write_run_state(paths: ReviewPaths, **state: Any) -> None:
    with write_atomically(paths.run_state) as temporary_path:
        write_json(temporary_path, state)


class RunController:
    def __init__(self, paths: ReviewPaths) -> None:
        self.paths = paths
        self._process: subprocess.Popen[bytes] | None = None

    def start_run(self, *, prepare_only: bool = False) -> None:
        """Start the pipeline. With `prepare_only`, run only the stages that need no labels."""
        command = [sys.executable, "-P", "-m", "ups.review.runner", str(self.paths.project.root)]
        if prepare_only:
            command.append(str(self.paths.project.features.relative_to(self.paths.project.root)))
        self.paths.run_log.parent.mkdir(exist_ok=True)
        with self.paths.run_log.open("wb") as log_file:
            start_time = time.time()
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        write_run_state(self.paths, status="running", pid=self._process.pid, start_time=start_time)

    def stop_run(self) -> None:
        """Send SIGINT to the run's process group. Finished stages are kept."""
        if self.is_running():
            with suppress(ProcessLookupError):
                os.killpg(read_json(self.paths.run_state)["pid"], signal.SIGINT)

    def is_running(self) -> bool:
        if self._process is not None and self._process.poll() is None:
            return True
        try:
            with FileLock(self.paths.run_lock, blocking=False):
                return False
        except Timeout:
            return True

    def is_scan_pending(self) -> bool:
        """Return whether a change to data/corrections now could fail the run's `scan` stage."""
        if not self.is_running():
            return False
        started_stages = {job.partition("@")[0] for job in JOB_PATTERN.findall(self._read_log())}
        return started_stages.isdisjoint(STAGES_AFTER_SCAN)

    def get_status(self) -> dict[str, Any]:
        """Describe the last run. Its status is idle, running, succeeded, stopped or failed."""
        is_running = self.is_running()
        if not self.paths.run_state.exists():
            return {"status": "idle"}
        state = read_json(self.paths.run_state)
        status = state["status"]
        if is_running:
            status = "running"
        elif status == "running":  # the process was killed
            status = "stopped"
        log_text = self._read_log()
        done_count, step_count = (PROGRESS_PATTERN.findall(log_text) or [(0, 1)])[-1]
        errors = self._read_stage_errors(state["start_time"]) if status == "failed" else []
        return {
            "status": status,
            "start_time": state["start_time"],
            "progress": int(done_count) / int(step_count),
            "job": (JOB_PATTERN.findall(log_text) or [None])[-1],
            "error": "\n".join(errors) or state.get("error"),
            "log": "\n".join(log_text.splitlines()[-LOG_TAIL_LINE_COUNT:]),
        }

    def _read_log(self) -> str:
        return self.paths.run_log.read_text(errors="replace") if self.paths.run_log.exists() else ""

    def _read_stage_errors(self, start_time: float) -> list[str]:
        errors = []
        for path in sorted(self.paths.project.logs.glob("*.log")):
            if path.stat().st_mtime < start_time:
                continue
            if match := FAILURE_PATTERN.search(path.read_text(errors="replace")):
                errors.append(f"{path.stem}: {match[1].strip()}")
        return errors
