"""Answers xlamin's requests, one at a time."""

import importlib
import json
import sys
import types
import warnings
from multiprocessing.connection import Connection
from pathlib import Path


def serve() -> None:
    # The package is mounted bare: its own __init__, and all else of xlamin, may need what this environment lacks.
    sys.path.pop(0)
    sys.modules["xlamin"] = package = types.ModuleType("xlamin")
    package.__path__ = [str(Path(__file__).parents[2])]
    warnings.simplefilter("ignore")
    importlib.import_module("xlamin.worker.runner.script")  # and so jax, before the first request
    connection = Connection(int(sys.argv[1]))
    reply: tuple[str | None, object]
    while True:
        request, arguments = json.loads(connection.recv_bytes())
        module, _, function = request.partition(".")
        try:
            reply = None, getattr(importlib.import_module(f"xlamin.worker.runner.{module}"), function)(**arguments)
        except Exception as error:
            reply = f"{type(error).__name__}: {error}"[:2000], None
        connection.send_bytes(json.dumps(reply).encode())


if __name__ == "__main__":
    serve()
