"""Cached environments for other releases of jax, made with uv. Nothing here runs unless the user names a version."""

import fcntl
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from datetime import date
from functools import cache
from importlib.metadata import version as installed_version
from pathlib import Path

from packaging.version import InvalidVersion, Version
from uv import find_uv_bin

from xlamin import storage
from xlamin.errors import XlaminError
from xlamin.worker.process import Child, tail

OLDEST = "0.4.31"
NIGHTLY_INDEX = "XLAMIN_NIGHTLY_INDEX"
_UV_SECONDS = 600
_NEWEST_PYTHON = "3.99"  # for resolving only: no release is hidden because it needs a newer Python
_OFFLINE = re.compile(r"Failed to fetch|error sending request|network was disabled|Request failed", re.IGNORECASE)


class Unavailable(XlaminError):
    """A release that cannot be installed here."""


class Offline(Unavailable):
    def __init__(self) -> None:
        super().__init__("The package index cannot be reached. Connect to it, or set UV_DEFAULT_INDEX to a mirror.")


def _uv(*arguments: str) -> str:
    with (
        tempfile.TemporaryFile() as log,
        Child([find_uv_bin(), "--no-python-downloads", "--color=never", *arguments], log) as child,
    ):
        status, output = child.wait(_UV_SECONDS), tail(log)
    if status is None or (status and _OFFLINE.search(output)):
        raise Offline
    if status:
        raise Unavailable("it cannot be installed with any Python on this machine")
    return output


def check_name(version: str) -> None:
    try:
        if version not in ("latest", "nightly"):
            Version(version)
    except InvalidVersion:
        raise XlaminError(f"{version!r} is not a jax version. Give one like 0.9.0, or latest or nightly.") from None


@cache
def newest(below: str | None = None) -> str | None:
    """The newest release that the user's package index has, or the newest before `below`."""
    with tempfile.NamedTemporaryFile("w", suffix=".in") as wanted:
        print(f"jax<{below}" if below else "jax", file=wanted, flush=True)
        try:
            pinned = _uv(
                "pip",
                "compile",
                "--no-deps",
                "--no-header",
                "--python",
                sys.executable,
                "--python-version",
                _NEWEST_PYTHON,
                wanted.name,
            )
        except Offline:
            raise
        except Unavailable:
            return None
    found = re.search(r"^jax==(\S+)", pinned, re.MULTILINE)
    return found[1] if found else None


def releases() -> list[str]:
    """From OLDEST to the latest."""
    found: list[str] = []
    while (release := newest(found[-1] if found else None)) and Version(release) >= Version(OLDEST):
        found.append(release)
    return found[::-1]


def resolve(version: str) -> str:
    check_name(version)
    if version != "latest":
        return version
    if release := newest():
        return release
    raise Unavailable("The package index has no jax. Check UV_DEFAULT_INDEX.")


def _pythons() -> Iterator[str]:
    """This Python, then the others on the machine, newest first."""
    yield sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    for minor in range(20, 8, -1):
        if minor != sys.version_info.minor:
            yield max(map(str, pyenv.glob(f"3.{minor}.*/bin/python")), default=f"3.{minor}")


def python_for(version: str, backend: str) -> str:
    """A Python that has this release of jax. `version` is resolved, or "nightly"."""
    if version == installed_version("jax"):
        return sys.executable
    wanted = ["jax[cuda12]" if backend == "gpu" else "jax[tpu]" if backend == "tpu" else "jax"]
    if version != "nightly":
        wanted[0] += f"=={version}"
    elif index := os.environ.get(NIGHTLY_INDEX):
        wanted += ["--prerelease=allow", "--index", index]
    else:
        raise Unavailable(f"set {NIGHTLY_INDEX} to the index that JAX's installation guide gives for nightly builds")
    root = storage.cache_folder()
    root.mkdir(parents=True, exist_ok=True)
    folder = root / f"jax-{version if version != 'nightly' else f'nightly-{date.today()}'}-{backend}"
    python, ready = folder / "bin" / "python", folder / "ready"
    with (root / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for base in () if ready.exists() and python.exists() else _pythons():
            shutil.rmtree(folder, ignore_errors=True)
            try:
                _uv("venv", "--no-project", "--python", base, str(folder))
                _uv(
                    "pip",
                    "install",
                    "--python",
                    str(python),
                    "--only-binary=jaxlib,numpy,scipy",
                    *wanted,
                )
            except Offline:
                raise
            except Unavailable:
                continue
            ready.touch()
            break
    if not ready.exists():
        raise Unavailable("it cannot be installed with any Python on this machine")
    return str(python)
