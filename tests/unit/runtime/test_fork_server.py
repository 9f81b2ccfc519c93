import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.harness import wait_until
from ups.runtime.fork_server import OWNER_VARIABLE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the server is for Linux")
ROOT = Path(__file__).parents[3]
TOY_STAGE = """\
import atexit, os, signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
print(os.getpid(), "pandas" in sys.modules, os.environ["DVC_STAGE"], *sys.argv[1:], flush=True)
if message := input():
    sys.exit(message)
atexit.register(print, "done", end="")
"""


@pytest.fixture(scope="module")
def start_stage(tmp_path_factory):
    root = tmp_path_factory.mktemp("fork-server")
    (root / "stages").mkdir()
    shutil.copy(ROOT / "stages/__init__.py", root / "stages")
    (root / "stages/toy.py").write_text(TOY_STAGE)

    def start(name="toy", owner_pid=None):
        """Return the client, the process that runs the stage, and what the stage printed."""
        environment = {OWNER_VARIABLE: str(owner.pid if owner_pid is None else owner_pid)}
        client = subprocess.Popen(
            [sys.executable, "-m", "stages.toy", "--seed", "3"],
            cwd=root,
            env=os.environ | environment | {"DVC_STAGE": name},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        pid, *words = client.stdout.readline().split()
        return client, psutil.Process(int(pid)), words

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as owner:
        yield start


def test_concurrent_workers_have_their_own_arguments_streams_and_status(start_stage):
    first_client, first_worker, first_words = start_stage("toy@0")
    second_client, second_worker, second_words = start_stage("toy@1")

    assert first_words == ["True", "toy@0", "--seed", "3"]
    assert second_words == ["True", "toy@1", "--seed", "3"]
    assert first_worker.parent().ppid() == second_worker.parent().ppid()  # one server
    assert second_client.communicate("failed\n") == ("", "failed\n")
    assert first_client.communicate("\n") == ("done", "")
    assert (first_client.returncode, second_client.returncode) == (0, 1)


@pytest.mark.parametrize(
    ("target", "number", "expected_code"),
    [
        ("client", signal.SIGTERM, 7),
        ("client", signal.SIGKILL, -9),
        ("worker", signal.SIGKILL, 137),
    ],
)
def test_signal_to_either_process_ends_both(start_stage, target, number, expected_code):
    client, worker, _ = start_stage()

    {"client": client, "worker": worker}[target].send_signal(number)

    assert client.wait(60) == expected_code
    assert client.stdout.read() == ""  # returns when the worker has closed it
    client.communicate()


def test_server_exits_with_its_owner(start_stage):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as owner:
        client, worker, _ = start_stage(owner_pid=owner.pid)
        server = worker.parent().parent()
        client.communicate("\n")

    def has_exited():
        try:
            return server.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(has_exited, timeout=60)


@pytest.mark.parametrize("owner_pid", [0, 1], ids=["disabled", "orphaned"])
def test_stage_without_an_owner_runs_in_its_own_process(start_stage, owner_pid):
    client, worker, words = start_stage(owner_pid=owner_pid)
    client.communicate("\n")

    assert worker.pid == client.pid
    assert words[0] == "False"
