"""`--slurm` against a real one-node cluster, which these tests start and stop."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from forks import start
from toys import QUICK, SLIDER, evaluations, flags, metrics, wait_for

import hac

# Its import closes all log handlers. Once ogbench has loaded absl, one holds pytest's stream.
pytest.importorskip("submitit")

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
SEARCH = os.environ["PATH"] + os.pathsep + "/usr/sbin"

pytestmark = pytest.mark.skipif(
    not all(shutil.which(name, path=SEARCH) for name in PROGRAMS) or os.geteuid() != 0,
    reason="needs Slurm and munge, and root to run them",
)

CONFIGURATION = """
ClusterName=hactest
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=ordinary Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def free_ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return one.getsockname()[1], two.getsockname()[1]


@pytest.fixture
def cluster(monkeypatch):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        folder.chmod(0o755)
        host = socket.gethostname().split(".")[0]
        text = CONFIGURATION.format(host=host, ports=free_ports(), folder=folder)
        (folder / "slurm.conf").write_text(text)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        log = stack.enter_context(Path("daemons.log").open("w"))

        def serve(name, *words):
            daemon = subprocess.Popen(
                [shutil.which(name, path=SEARCH), *words], stdout=log, stderr=log
            )
            stack.callback(daemon.wait, 30)
            stack.callback(daemon.terminate)

        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        serve("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        serve("slurmctld", "-D")
        serve("slurmd", "-D")
        wait_for(lambda: "idle" in ask("sinfo", "--noheader", "--format=%t"), seconds=60)
        yield
        ask("scancel", "--user=root")
        wait_for(lambda: not ask("squeue", "--noheader"))


def test_an_array_survives_a_time_out_and_a_pre_emption(cluster, refused):
    assert "only ordinary, urgent" in refused("train", SLIDER, "--slurm", "--slurm-partition", "x")
    settings = QUICK | {
        "steps": 100_000,
        "evaluate_every": 4000,
        "worlds": 32,
        "updates_per_step": 0.03,
    }
    cluster_flags = "--slurm", "--slurm-partition", "ordinary", "--slurm-time", 30
    train = start(
        "train",
        SLIDER,
        *flags(**settings),
        "--processes",
        2,
        "--out",
        "run",
        *cluster_flags,
        "--json",
    )
    try:
        wait_for(lambda: evaluations("run", 0) and evaluations("run", 1))
        ask("scancel", "--signal=USR2", "1_0")  # the warning that comes before a time-out
        ask("sbatch", "--partition=urgent", "--cpus-per-task=2", "--wrap=true")

        def finished():
            # Slurm holds a requeued job back for a while.
            for job in ask("squeue", "--noheader", "--array", "--states=PENDING", "--format=%i"):
                ask("scontrol", "update", f"JobId={job}", "StartTime=now")
            return train.poll() is not None

        wait_for(finished, seconds=240)
    finally:
        train.terminate()
        out, err = train.communicate()
    assert train.returncode == 0, err
    assert [process["steps"] for process in json.loads(out)["processes"]] == [100_000] * 2
    for num in (0, 1):
        output = Path(f"run/slurm/1_{num}_0_log.out").read_text()
        assert f"Process {num} carries on from step" in output and "from step 0." not in output
    hac.train(SLIDER, out="alone", **settings)
    assert metrics("run") == metrics("alone")
