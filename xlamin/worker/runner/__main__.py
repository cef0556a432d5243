"""Imports jax once, and then forks a worker for each of xlamin's requests for one.

No backend starts here, so each worker begins as a new process does after `import jax`.
"""

import gc
import importlib
import json
import os
import socket
import subprocess
import sys
import types
import warnings
from multiprocessing.connection import Connection
from pathlib import Path


def serve(connection: Connection) -> None:
    from xlamin.worker.runner.device import described

    reply: tuple[str | None, object]
    while True:
        module, function, args, kwargs = json.loads(connection.recv_bytes())
        try:
            reply = None, getattr(importlib.import_module(module), function)(*args, **kwargs)
        except Exception as error:
            reply = described(error)[:4000], None
        connection.send_bytes(json.dumps(reply).encode())


def become_worker(requests: int, log: int, lifeline: int) -> None:
    os.setsid()
    os.dup2(log, 1)
    os.dup2(log, 2)
    # When xlamin's end of the lifeline closes, even by SIGKILL, this kills the worker and all that it has started.
    os.set_inheritable(requests, False)
    subprocess.Popen(["sh", "-c", "read _; kill -9 0"], stdin=lifeline)
    serve(Connection(requests))


def main() -> None:
    # The package is mounted bare: its own __init__, and all else of xlamin, may need what this environment lacks.
    sys.path.pop(0)
    sys.modules["xlamin"] = package = types.ModuleType("xlamin")
    package.__path__ = [str(Path(__file__).parents[2])]
    warnings.simplefilter("ignore")
    importlib.import_module("jax.extend.core")  # it adds to the keys of JAX's caches, so a later import voids them
    importlib.import_module("xlamin.worker.runner.script").count_compilations()
    gc.freeze()  # so that no worker's collector walks, and thereby copies, the pages of all that is imported
    control = socket.socket(fileno=int(sys.argv[1]))
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, 100, 3)
        if not message:
            return
        reply: int | None
        if not descriptors:
            ended, status = os.waitpid(*json.loads(message))
            reply = os.waitstatus_to_exitcode(status) if ended else None
        elif not (reply := os.fork()):
            control.close()
            become_worker(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        control.sendall(json.dumps(reply).encode())


if __name__ == "__main__":
    main()
