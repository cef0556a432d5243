"""Gives a script's run another jax: a release laid over this environment, or that of another Python."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from xlamin import storage
from xlamin.capture.run import Surroundings
from xlamin.errors import XlaminError
from xlamin.worker import environments

_OLDEST = "0.8"  # that the hooks fit
_FOR_CAPTURE = "msgspec", "pyinstrument", "jinja2", "markupsafe"
_DESCRIBE = """
import importlib.metadata as m, json, sys
print(json.dumps([m.version("jax"), str(m.distribution("jax").locate_file("")), sys.implementation.cache_tag]))
"""


class OtherJax(NamedTuple):
    version: str
    surroundings: Surroundings


def other_jax(release: str, platform: str, overlay: Path) -> OtherJax:
    """Prepares the surroundings in which a script runs under another jax, and returns them with its version.

    `release` is a version, or the path of a Python. `overlay` is an empty folder, which goes on the run's path.
    """
    if is_python(release):
        python = os.path.abspath(release)
        version, _, tag = _described(python)
        environments.adopt(version, python)
        own = [_folder_of(name) for name in ("xlamin", *(_FOR_CAPTURE if tag == sys.implementation.cache_tag else ()))]
        packages = own + ([] if tag == sys.implementation.cache_tag else _support_for(python, tag))
    else:
        python, version = sys.executable, environments.resolve(release)
        _refuse_if_too_old(version)
        environments.install_or_explain(version, platform)
        _, site, tag = _described(environments.python_for(version, platform))
        if tag != sys.implementation.cache_tag:
            raise XlaminError(f"jax {version} does not run on this Python. Give --release the path of one that has it.")
        packages = list(Path(site).glob("jax*")) if version != environments.installed() else []
    for package in packages:
        (overlay / package.name).symlink_to(package)
    return OtherJax(version, Surroundings(python=python, first_on_path=str(overlay)))


def is_python(release: str) -> bool:
    return os.sep in release


def _described(python: str) -> tuple[str, str, str]:
    """Returns the version of its jax, the folder that holds that, and the tag of its compiled modules."""
    try:
        version, site, tag = json.loads(subprocess.run([python, "-I", "-c", _DESCRIBE], capture_output=True).stdout)
    except (OSError, ValueError):
        raise XlaminError(f"{python} is no Python that has jax. Give --release one that has, or a version.") from None
    _refuse_if_too_old(version)
    return version, site, tag


def _refuse_if_too_old(version: str) -> None:
    if version != "nightly" and Version(version) < Version(_OLDEST):
        raise XlaminError(
            f"A script can be watched only under jax {_OLDEST} or later. "
            f"To time its functions under {version}, use xlamin check with --baseline version:{version}."
        )


def _folder_of(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent


def _support_for(python: str, tag: str) -> list[Path]:
    """Returns the libraries that capture needs, built for that Python. They are downloaded once."""
    folder = storage.cache_folder() / f"capture-{tag}"
    if not all((folder / name).exists() for name in _FOR_CAPTURE):
        environments.install_into(folder, python, _FOR_CAPTURE)
    return [folder / name for name in _FOR_CAPTURE]
