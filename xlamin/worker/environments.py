"""Makes and caches environments for other releases of jax, with uv. Only the `install` functions install anything."""

import fcntl
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.version import InvalidVersion, Version

from xlamin import storage
from xlamin.errors import XlaminError
from xlamin.worker import uv_project, wheels
from xlamin.worker.process import Child, tail

OLDEST = "0.4.31"
BISECT = "bisect"  # not a release, but a request to search them
NIGHTLY_INDEX = "XLAMIN_NIGHTLY_INDEX"
_UV_SECONDS = 600
_ONLY_WHEELS = [f"--only-binary={name}" for name in ("jaxlib", "numpy", "scipy")]  # building one takes an age
_NEWEST_PYTHON = "3.99"  # for resolving only: no release is hidden because it needs a newer Python
_NO_PYTHON = "it cannot be installed with any Python on this machine"
_OFFLINE = re.compile(r"Failed to fetch|error sending request|network was disabled|Request failed", re.IGNORECASE)
_adopted: dict[str, str] = {}  # Pythons that the user has named, by the version of their jax


class Unavailable(XlaminError):
    """Reports a release that is not installed, or cannot be installed here."""


class Offline(Unavailable):
    def __init__(self) -> None:
        super().__init__("The package index cannot be reached. Connect to it, or set UV_DEFAULT_INDEX to a mirror.")


def _uv(*arguments: str) -> str:
    from uv import find_uv_bin  # only other releases need it, and a machine with no network may well lack it

    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryFile() as log:
        uv_project.write_index_settings(Path(project))
        command = [find_uv_bin(), "--no-python-downloads", "--color=never", "--project", project, *arguments]
        with Child(command, log, environment=uv_project.environment_without_pins()) as child:
            status, output = child.wait(_UV_SECONDS), tail(log)
    if status is None or (status and _OFFLINE.search(output)):
        raise Offline
    if status:
        raise Unavailable(_NO_PYTHON)
    return output


def check_name(version: str) -> None:
    try:
        if version not in ("previous", "latest", "nightly", BISECT):
            Version(version)
    except InvalidVersion:
        raise XlaminError(
            f"{version!r} is not a jax version. Give one like 0.9.0, or previous, latest, nightly or bisect."
        ) from None


@cache
def newest(below: str | None = None) -> str | None:
    """Returns the newest release that the user's package index has, or the newest before `below`, if there is one."""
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


def before(version: str | None) -> Iterator[str]:
    """Yields the releases before this one, or all of them for None, newest first and back to OLDEST."""
    while (version := newest(version)) and Version(version) >= Version(OLDEST):
        yield version


def releases() -> list[str]:
    """Returns all releases from OLDEST to the latest."""
    return list(before(None))[::-1]


def installed() -> str:
    return metadata.version("jax")


def resolve(version: str) -> str:
    """Gives `previous` and `latest` their numbers."""
    check_name(version)
    if version not in ("previous", "latest"):
        return version
    # A nightly build of 0.9.1 comes after 0.9.0, and `<` leaves out the pre-releases of its bound.
    if release := newest(Version(installed()).base_version if version == "previous" else None):
        return release
    raise Unavailable(f"The package index has no {version} release of jax. Check UV_DEFAULT_INDEX.")


def _pythons() -> Iterator[str]:
    """Yields the Pythons to try: this one, and then the other minor versions, newest first."""
    yield sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    for minor in range(20, 8, -1):
        if minor != sys.version_info.minor:
            yield max(map(str, pyenv.glob(f"3.{minor}.*/bin/python")), default=f"3.{minor}")


def _folder(version: str, platform: str) -> Path:
    name = f"nightly-{date.today()}" if version == "nightly" else version
    return storage.cache_folder() / f"jax-{name}-{wheels.flavour(platform, version)}"


def python_for(version: str, platform: str) -> str:
    """Returns a Python that already has this release of jax, or raises Unavailable.

    `version` is a release's number, or "nightly".
    """
    if version == installed():
        return sys.executable
    if version in _adopted:
        return _adopted[version]
    folder = _folder(version, platform)
    if (folder / "ready").exists() and (folder / "bin" / "python").exists():
        return str(folder / "bin" / "python")
    raise Unavailable(
        f"This needs jax {version} too, and nothing is downloaded unasked. "
        f"To get it, run xlamin check on any script with --baseline version:{version}."
    )


def adopt(version: str, python: str) -> None:
    """Has this Python of the user's stand for the release, so that nothing is downloaded."""
    _adopted[version] = python


def install_into(folder: Path, python: str, packages: Sequence[str]) -> None:
    _uv("pip", "install", "--python", python, "--target", str(folder), *packages)


class CannotInstall(XlaminError):
    pass


def install_or_explain(release: str, platform: str) -> None:
    try:
        install(release, platform)
    except Offline:
        raise
    except Unavailable as error:
        raise CannotInstall(f"Cannot compare with jax {release}: {error}. Name another release.") from None


def install(version: str, platform: str) -> None:
    """Downloads this release of jax into a cached environment, unless it is there already."""
    with suppress(Unavailable):
        python_for(version, platform)
        return
    options = list(_ONLY_WHEELS)
    if version == "nightly":
        if NIGHTLY_INDEX not in os.environ:
            raise Unavailable(
                f"set {NIGHTLY_INDEX} to the index that JAX's installation guide gives for nightly builds"
            )
        options += ["--prerelease=allow", "--index", os.environ[NIGHTLY_INDEX]]
    folder = _folder(version, platform)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with suppress(Unavailable):  # another xlamin may have installed it while this one waited
            python_for(version, platform)
            return
        if not any(_create(folder, base, version, platform, options) for base in _pythons()):
            raise Unavailable(_NO_PYTHON)


def _create(folder: Path, python: str, version: str, platform: str, options: list[str]) -> bool:
    """Makes the release's environment from this Python, and returns whether that Python can have it."""
    shutil.rmtree(folder, ignore_errors=True)
    install = "pip", "install", "--python", str(folder / "bin" / "python"), *options
    try:
        _uv("venv", "--no-project", "--python", python, str(folder))
        _uv(*install, wheels.jax_requirement(platform, version))
        jaxlib = _version_in(folder, "jaxlib")  # some releases of jax have no jaxlib of their own number
        if plugin := wheels.plugin_requirements(platform, jaxlib):
            _uv(*install, *plugin)
    except Offline:
        raise
    except Unavailable:
        shutil.rmtree(folder, ignore_errors=True)
        return False
    got = _version_in(folder, "jax")
    if version != "nightly" and Version(got) != Version(version):
        shutil.rmtree(folder, ignore_errors=True)
        raise Unavailable(f"uv installed jax {got} in its place. Remove the override of jax from your uv.toml.")
    (folder / "ready").touch()
    return True


def _version_in(folder: Path, package: str) -> str:
    """Returns the version of a package in the environment at `folder`."""
    found = metadata.distributions(name=package, path=[str(each) for each in folder.glob("lib/*/site-packages")])
    for distribution in found:
        return distribution.version
    raise Unavailable(f"uv left out {package}. Remove its exclusion from your uv.toml.")
