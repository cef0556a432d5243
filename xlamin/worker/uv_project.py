"""Runs uv with the package index of the user's project, and with none of that project's pins.

uv reads the nearest project's settings even when it installs into another environment. A project that overrides or
constrains jax would then get its own version, whichever release was asked for.
"""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

_LOCATIONS = ("index", "url", "index-url", "extra-index-url", "find-links")  # each may be a relative path
_INDEX_SETTINGS = (
    *_LOCATIONS,
    "no-index",
    "index-strategy",
    "keyring-provider",
    "native-tls",
    "system-certs",
    "allow-insecure-host",
    "http-proxy",
    "https-proxy",
    "no-proxy",
    "offline",
)
_PINNING_VARIABLES = ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE")


def environment_without_pins() -> dict[str, str]:
    """Returns this process's environment variables, less those that name files of pins."""
    return {name: value for name, value in os.environ.items() if name not in _PINNING_VARIABLES}


def write_index_settings(folder: Path) -> None:
    """Makes the folder a uv project whose only settings say how the user's project reaches its index."""
    settings = _nearest_index_settings(Path(os.environ.get("UV_PROJECT", ".")).resolve())
    lines = (f"{name} = {_toml(value)}\n" for name, value in settings.items())
    (folder / "uv.toml").write_text("".join(lines), encoding="utf-8")


def _nearest_index_settings(start: Path) -> dict[str, Any]:
    for folder in (start, *start.parents):
        own = _read(folder / "uv.toml") or _read(folder / "pyproject.toml").get("tool", {}).get("uv", {})
        merged = own | own.get("pip", {})  # for `uv pip`, that table wins
        if kept := {name: value for name, value in merged.items() if name in _INDEX_SETTINGS}:
            return _with_absolute_paths(kept, folder)
    return {}


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}


def _with_absolute_paths(value: Any, folder: Path) -> Any:
    """Returns the settings with each relative path taken from `folder`.

    uv takes a path as relative to the file that names it, and the copy of the settings lies elsewhere.
    """
    if isinstance(value, dict):
        return {
            name: _with_absolute_paths(each, folder) if name in _LOCATIONS else each for name, each in value.items()
        }
    if isinstance(value, list):
        return [_with_absolute_paths(each, folder) for each in value]
    return str(folder / value) if isinstance(value, str) and "://" not in value else value


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(name)} = {_toml(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
