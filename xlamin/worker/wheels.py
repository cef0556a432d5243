"""Names the packages that a release of jax needs for a platform."""

import re
import shlex
import sys
from importlib import metadata

from packaging.version import Version

from xlamin.program.comparison import GPU_COMPILER

_FIRST_WITH_CUDA_13 = Version("0.7.2")
_PTXAS = {"cuda12": "nvidia-cuda-nvcc-cu12", "cuda13": "nvidia-cuda-nvcc"}


def installed_plugins() -> dict[str, str]:
    """Returns the version of each installed GPU plugin, by its kind, such as cuda13 or rocm7."""
    matches = ((re.fullmatch(r"jax[-_](\w+?)[-_]plugin", each.name or ""), each) for each in metadata.distributions())
    return {match[1]: each.version for match, each in matches if match}


def _gpu_kind(version: str) -> str:
    """Returns the kind of GPU plugin to install for this release.

    It is that of the user's own plugin, which suits their driver, unless the release is too old for it.
    """
    kind = max(installed_plugins(), default="cuda13")
    is_too_old = version != "nightly" and Version(version) < _FIRST_WITH_CUDA_13
    return "cuda12" if kind == "cuda13" and is_too_old else kind


def _cuda_kind(version: str) -> str:
    kind = _gpu_kind(version)
    return kind if kind in _PTXAS else "cuda12"


def flavour(platform: str, version: str) -> str:
    """Tells apart the environments of one release."""
    if platform == GPU_COMPILER:
        return f"{_cuda_kind(version)}-compiler"
    return _gpu_kind(version) if platform == "gpu" else platform


def jax_requirement(platform: str, version: str) -> str:
    """Returns what to ask for to get this release of jax. Only jax's own extra knows which libtpu suits it."""
    return ("jax[tpu]" if platform == "tpu" else "jax") + ("" if version == "nightly" else f"=={version}")


def plugin_requirements(platform: str, jaxlib: str) -> list[str]:
    """Returns what this jaxlib needs beside it for a GPU.

    A plugin is asked for by its own name, because jax's extras come and go, and uv only warns of an unknown one.
    """
    if platform == GPU_COMPILER:
        return compiler_requirements(jaxlib)
    if platform != "gpu":
        return []
    kind = _gpu_kind(jaxlib)
    if kind.startswith("rocm"):  # these are also published as post-releases, and the newer ones can bring ROCm along
        return [f"jax-{kind}-plugin[device-all,with-rocm]=={jaxlib}.*"]
    return [f"jax-{kind}-plugin[with-cuda]=={jaxlib}"]


def compiler_requirements(jaxlib: str) -> list[str]:
    """Returns the packages that XLA's GPU compiler needs beside this jaxlib.

    The plugin is pinned, since one of another version loads, and compiles differently.
    """
    kind = _cuda_kind(jaxlib)
    return [f"jax-{kind}-plugin=={jaxlib}", _PTXAS[kind]]


def why_no_compiler() -> str:
    """Returns why XLA's GPU compiler is not there and how to get it, or an empty string if it is installed."""
    jaxlib = metadata.version("jaxlib")
    found = installed_plugins().get(_cuda_kind(jaxlib))
    if found and Version(found).public == Version(jaxlib).public:
        return ""
    if sys.platform != "linux":
        return "JAX's CUDA plugin, which holds XLA's GPU compiler, is only built for Linux. Use a Linux container."
    state = f"is {found}, and must be {jaxlib} as jaxlib is" if found else "is not installed"
    return f"JAX's CUDA plugin {state}. Install it with: {install_command()}"


def install_command() -> str:
    installer = ["-m", "uv", "pip", "install", "--python", sys.executable]  # many environments have no pip
    return shlex.join([sys.executable, *installer, *compiler_requirements(metadata.version("jaxlib"))])
