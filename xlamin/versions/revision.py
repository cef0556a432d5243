"""Lays out a git revision beside the working tree, without touching that or the index."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from xlamin.errors import XlaminError


def check_out(revision: str, script: Path, mirror: Path) -> Path:
    """Makes `mirror` stand for the file system's root, with the script's repository as it was. Returns its real folder.

    All else is linked: what git does not track, such as ignored data, and the folders around the repository.
    """
    repository = Path(os.fsdecode(_git(script.parent, "rev-parse", "--show-toplevel")).removesuffix("\n"))
    try:
        tree = _git(repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}").decode().strip()
    except XlaminError:
        raise XlaminError(f"git knows no revision {revision!r} in {repository}. See git log for its commits.") from None
    copy, index = mirrored(repository, mirror), {"GIT_INDEX_FILE": str(mirror.with_name("index"))}
    copy.mkdir(parents=True)
    _git(repository, "read-tree", "--no-sparse-checkout", tree, **index)
    _git(repository, "checkout-index", "--all", f"--prefix={copy}/", **index)
    if not mirrored(script, mirror).exists():
        raise XlaminError(f"{script.name} is not in the revision {revision}. Commit it, or compare two files.")
    for name in _git(repository, "ls-files", "-z", "--others", "--directory").split(b"\0"):
        if name and b"__pycache__" not in name:
            _link(repository / os.fsdecode(name), mirror)
    for entry in _git(repository, "ls-files", "-z", "--stage").split(b"\0"):
        if entry.startswith(b"160000"):  # a submodule, which is checked out as an empty folder
            with suppress(OSError):
                mirrored(submodule := repository / os.fsdecode(entry.partition(b"\t")[2]), mirror).rmdir()
                _link(submodule, mirror)
    for folder in repository.parents:
        with suppress(PermissionError):
            for sibling in folder.iterdir():
                _link(sibling, mirror)
    return repository


def mirrored(path: Path, mirror: Path) -> Path:
    return mirror / path.relative_to(path.anchor)


def _link(path: Path, mirror: Path) -> None:
    link = mirrored(path, mirror)
    if not os.path.lexists(link):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)


def _git(folder: Path, *arguments: str, **variables: str) -> bytes:
    command = ["git", "--no-optional-locks", "-c", "core.splitIndex=false", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, capture_output=True, check=True, env=os.environ | variables).stdout
    except FileNotFoundError:
        raise XlaminError("--since needs git. Install it, or compare two files.") from None
    except subprocess.CalledProcessError as failure:
        reason = os.fsdecode(failure.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
        raise XlaminError(f"--since cannot use git in {folder}: {reason}. Or compare two files.") from None
