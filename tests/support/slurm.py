"""A real one-node Slurm with two fake GPUs, isolated in a network namespace."""

import os
import socket
import stat
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.harness import wait_until

CPU_COUNT = 32
CONFIG_TEMPLATE = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={directory}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
MinJobAge=3600
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs={cpu_count} RealMemory=128000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES State=UP PriorityTier=1
PartitionName=urgent Nodes=ALL State=UP PriorityTier=2
"""


@contextmanager
def start_process(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def create_namespaces():
    """Yield the command prefix that enters private mount and network namespaces."""
    command = ["unshare", "--mount", "--net", "sh", "-c", "echo; exec sleep infinity"]
    with start_process(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline(), "These tests need root."
        yield ["nsenter", f"--target={process.pid}", "--mount", "--net", "--wd=."]


def write_slurm_config(directory):
    for name in ("state", "spool"):
        (directory / name).mkdir(parents=True)
    host = socket.gethostname().split(".")[0]
    config = CONFIG_TEMPLATE.format(directory=directory, host=host, cpu_count=CPU_COUNT)
    (directory / "slurm.conf").write_text(config)
    (directory / "gres.conf").write_text(f"Name=gpu File={directory}/gpu[0-1]\n")
    for index, minor in enumerate((3, 5)):  # the device numbers of /dev/null and /dev/zero
        os.mknod(directory / f"gpu{index}", stat.S_IFCHR | 0o600, os.makedev(1, minor))
    (directory / "munge.key").write_bytes(os.urandom(1024))
    (directory / "munge.key").chmod(0o400)


@contextmanager
def start_slurm(directory):
    """Yield the command prefix that reaches the cluster."""
    write_slurm_config(directory)
    with ExitStack() as stack:
        prefix = stack.enter_context(create_namespaces())
        log = stack.enter_context((directory / "daemons.log").open("w"))

        def run_command(*command, check=True):
            return subprocess.run([*prefix, *command], capture_output=True, text=True, check=check)

        def start_daemon(*command):
            return stack.enter_context(start_process([*prefix, *command], stdout=log, stderr=log))

        def is_node_idle():
            return "idle" in run_command("sinfo", "-ho%T", check=False).stdout

        run_command("ip", "link", "set", "lo", "up")
        run_command("ip", "addr", "add", "127.0.0.2/8", "dev", "lo")  # for getaddrinfo
        run_command("mount", "--bind", directory, "/etc/slurm")  # job steps drop $SLURM_CONF
        suffixes = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
        options = (f"--{name}={directory}/munge.{suffix}" for name, suffix in suffixes.items())
        assert wait_until(
            (directory / "munge.sock").exists, start_daemon("munged", "-Ff", *options)
        )
        start_daemon("slurmctld", "-D")
        assert wait_until(is_node_idle, start_daemon("slurmd", "-D"))
        stack.callback(run_command, "scancel", "--partition=main")
        yield prefix
