"""A fork server that saves each stage of a run the import of NumPy, Arrow, pandas and SciPy.

On frozen features those imports take several times as long as a stage's work. The command
`python -m stages.NAME` therefore passes its arguments and standard streams to a server, which
forks a worker, and then exits with the worker's status. The worker imports the stage and the
library afresh. The first stage of a run starts the server, which exits when the run does.
"""

import hashlib
import json
import os
import signal
import socket
import struct
import sys
from contextlib import suppress

# The PID of the process that runs the pipeline, by default the stage's parent. 0 disables this.
OWNER_VARIABLE = "UPS_FORK_SERVER_OWNER"
# Not torch: its thread pools and CUDA are not fork-safe.
PRELOADED_MODULES = (
    "argparse",
    "filelock",
    "numpy.random",
    "pandas",
    "pyarrow.compute",
    "pyarrow.parquet",
    "pyarrow.pandas_compat",
    "pydantic.main",
    "pydantic.types",
    "scipy.linalg",
    "scipy.sparse",
    "scipy.special",
    "threadpoolctl",
    "tqdm",
    "yaml",
)
UNFORKED_STAGES = ("stages.check", "stages.watch")  # they import none of the large modules
STANDARD_STREAMS = (0, 1, 2)
MAX_REQUEST_BYTES = 2**16
OWNER_POLL_SECONDS = 0.2


def delegate_stage() -> None:
    """Run this process's stage in a worker and exit. Return if it must run in this process."""
    if sys.argv[0] != "-m" or sys.orig_argv[1] != "-m" or "DVC_STAGE" not in os.environ:
        return
    module, *arguments = sys.orig_argv[2:]
    owner_pid = int(os.environ.get(OWNER_VARIABLE) or os.getppid())
    # An orphaned stage's parent is PID 1, whose server would never exit.
    if sys.platform != "linux" or owner_pid <= 1 or module in UNFORKED_STAGES:
        return
    request = json.dumps([os.environ["DVC_STAGE"], module, *arguments]).encode()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        try:
            _connect_to_server(connection, owner_pid)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])  # until it can be forwarded
            socket.send_fds(connection, [request], STANDARD_STREAMS)
            worker_pid = int(connection.recv(32))
            signal.signal(signal.SIGTERM, lambda number, _: os.kill(worker_pid, number))
        except (OSError, ValueError):
            return
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the worker is in the same process group
        exit_code = int(connection.recv(32) or 1)
    if exit_code < 0:
        print(f"{module} was killed by signal {-exit_code}.", file=sys.stderr)
    sys.exit(exit_code if exit_code >= 0 else 128 - exit_code)


def _connect_to_server(connection: socket.socket, owner_pid: int) -> None:
    """Libraries read the environment on import, so each distinct environment has its own server."""
    environment = sorted(item for item in os.environ.items() if item[0] != "DVC_STAGE")
    identity = (owner_pid, sys.executable, os.getcwd(), environment)  # noqa: PTH109
    address = "\0ups-" + hashlib.sha256(ascii(identity).encode()).hexdigest()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener, suppress(OSError):
        listener.bind(address)  # fails if the server exists
        listener.listen()
        actions = [
            (os.POSIX_SPAWN_DUP2, listener.fileno(), 0),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        command = [sys.executable, "-m", __name__, str(owner_pid)]
        os.posix_spawn(sys.executable, command, os.environ, file_actions=actions)
    connection.connect(address)
    if not _is_same_user(connection):
        raise PermissionError(address)


def _is_same_user(connection: socket.socket) -> bool:
    """An abstract socket has no file permissions."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return struct.unpack("iII", credentials)[1] == os.geteuid()


def serve_stages(owner_pid: int) -> list[str]:
    """Accept requests on standard input. Return, in a forked worker only, the stage's argv."""
    import gc
    import importlib

    os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # such as the first job's GPU lock
    gc.disable()
    for module in PRELOADED_MODULES:
        with suppress(ImportError):
            importlib.import_module(module)
    gc.freeze()
    gc.enable()
    listener = socket.socket(fileno=os.dup(0))
    listener.settimeout(OWNER_POLL_SECONDS)
    while os.path.exists(f"/proc/{owner_pid}"):  # noqa: PTH110
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        with connection:
            if _is_same_user(connection) and os.fork() == 0:
                listener.close()
                return _fork_worker(connection)
    os._exit(0)


def _fork_worker(connection: socket.socket) -> list[str]:
    """Return in the worker. Its parent reports its exit code, and kills it if the client dies."""
    import threading

    request, descriptors, _, _ = socket.recv_fds(connection, MAX_REQUEST_BYTES, 3)
    os.environ["DVC_STAGE"], *argv = json.loads(request)
    for descriptor, stream in zip(descriptors, STANDARD_STREAMS, strict=True):
        os.dup2(descriptor, stream)
        os.close(descriptor)
    if (worker_pid := os.fork()) == 0:
        return argv

    def kill_worker_on_disconnect() -> None:
        with suppress(OSError):
            connection.recv(1)
        with suppress(ProcessLookupError):
            os.kill(worker_pid, signal.SIGKILL)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=kill_worker_on_disconnect, daemon=True).start()
    with suppress(OSError):
        connection.send(b"%d" % worker_pid)
        connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(worker_pid, 0)[1]))
    os._exit(0)


def run_server(owner_pid: int) -> None:
    import atexit
    import runpy

    def skip_module_teardown() -> None:
        """Freeing the preloaded modules copies their pages, which takes 0.1 s."""
        if has_succeeded:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    has_succeeded = False
    atexit.register(skip_module_teardown)  # the first handler to be registered runs last
    sys.argv = serve_stages(owner_pid)
    # These objects were created for /dev/null, and have cached that it is seekable.
    sys.stdout = open(1, "w", buffering=1, errors=sys.stdout.errors, closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors=sys.stderr.errors, closefd=False)  # noqa: SIM115
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    has_succeeded = True


if __name__ == "__main__":
    run_server(int(sys.argv[1]))
