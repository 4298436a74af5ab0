"""Hand work to the warm process of `up`, which has made every import and forks a process for each job.

A job's connection is its lifeline. Each byte sent on it is a signal for the job, which ends at once if it closes. The
job answers with one byte, its exit code.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

# A job has it, and so hands nothing on.
IS_FORKED = "SLUICEGATE_FORKED"
# Variables that libraries read once, as they are imported.
READ_AT_IMPORT = ("OMP_", "OPENBLAS_", "MKL_", "NUMBA_", "PYTHON", "LD_", "MPL", "LANG", "LC_")


@dataclass(frozen=True)
class WarmProcess:
    process: subprocess.Popen[bytes]
    address: str


def setting() -> list[object]:
    """What a command and the warm process must share for a job to do just what the command would."""
    variables = sorted(f"{name}={value}" for name, value in os.environ.items() if name.startswith(READ_AT_IMPORT))
    return [sys.prefix, __file__, Path(__file__).stat().st_mtime_ns, variables]


@contextmanager
def warm_process() -> Iterator[WarmProcess]:
    """Jobs that come before it is ready wait for it."""
    address = str(Path(tempfile.mkdtemp(prefix="sluicegate-"), "warm"))
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        command = [sys.executable, "-P", "-m", f"{__package__}.warm_process", str(listener.fileno())]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], start_new_session=True)
    try:
        yield WarmProcess(process, address)
    finally:
        process.kill()
        process.communicate()
        with suppress(OSError):
            Path(address).unlink()
            Path(address).parent.rmdir()


def start_job(address: str, job: Mapping[str, object]) -> socket.socket:
    """It gets this process's folder, environment and standard streams. Returns its lifeline."""
    os.umask(mask := os.umask(0o077))
    request = json.dumps({"folder": str(Path.cwd()), "environment": dict(os.environ), "umask": mask, **job}).encode()
    line = socket.socket(socket.AF_UNIX)
    try:
        line.connect(address)
        socket.send_fds(line, [len(request).to_bytes(4)], [0, 1, 2])
        line.sendall(request)
    except OSError:
        line.close()
        raise
    return line


def run_command_warm(record: Mapping[str, object]) -> int | None:
    """This very command, by the `up` of that record. Returns its exit code, or None if it must run here."""
    if IS_FORKED in os.environ or record.get("setting") != setting():
        return None
    try:
        line = start_job(str(record["warm"]), {"command": sys.argv[1:]})
    except OSError:
        return None
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: line.send(bytes([number])))
    with line, suppress(ConnectionError):
        if code := line.recv(1):
            return code[0]
    print("The run's process was killed. Run it again.", file=sys.stderr)
    return 128 + signal.SIGKILL
