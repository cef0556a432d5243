"""Gives XLA's target config for a GPU that is not there: of a known card, or from a dump made on the user's GPU."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from xlamin import limits
from xlamin.errors import XlaminError

_DUMPED = "*gpu_target_config.pbtxt"
_MOST_BYTES = 1 << 20  # a dumped one has a few thousand
# Protobuf text, with nothing in it that could end a Python string or a Markdown block.
_TOKEN = re.compile(r'#.*|(\w+\s*:\s*"[\w .,:+()/-]*"|\w+\s*:\s*[\w.+-]+|\w+\s*:?\s*\{|\})|(\S)', re.ASCII)
_NAMES_THE_MACHINE = re.compile(r"\w*(uuid|_id)\s*:")
_WIDTH = 116


@dataclass(frozen=True)
class Card:
    name: str
    capability: str
    cores: int
    fpus_per_core: int
    gigahertz: float
    threads_per_core: int
    shared_bytes_per_core: int
    l2_bytes: int
    memory_bytes: int
    bytes_per_second: int

    @property
    def config(self) -> str:
        return f"""
            platform_name: "CUDA" device_description_str: "{self.name}"
            dnn_version_info {{ major: 9 minor: 12 }} runtime_version {{ major: 13 }}
            gpu_device_info {{
                cuda_compute_capability {{ {self.capability} }}
                core_count: {self.cores} fpus_per_core: {self.fpus_per_core} clock_rate_ghz: {self.gigahertz}
                threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: {self.threads_per_core}
                shared_memory_per_block: 49152 shared_memory_per_block_optin: {self.shared_bytes_per_core - 1024}
                shared_memory_per_core: {self.shared_bytes_per_core}
                block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
                registers_per_core_limit: 65536 registers_per_block_limit: 65536
                memory_bandwidth: {self.bytes_per_second} l2_cache_size: {self.l2_bytes}
                device_memory_size: {self.memory_bytes}
            }}"""


_ALL_FEATURES = "feature_extension: ACCELERATED_FEATURES"
# fmt: off
CARDS = {
    "h100": Card("NVIDIA H100 80GB HBM3", f"major: 9 {_ALL_FEATURES}", 132, 128, 1.98,
                 2048, 233_472, 52_428_800, 84_942_979_072, 3_352_320_000_000),
    "a100": Card("NVIDIA A100-SXM4-80GB", "major: 8", 108, 64, 1.41,
                 2048, 167_936, 41_943_040, 85_100_068_864, 2_039_040_000_000),
    "l4": Card("NVIDIA L4", "major: 8 minor: 9", 58, 128, 2.04,
               1536, 102_400, 50_331_648, 24_000_000_000, 300_000_000_000),
    "b200": Card("NVIDIA B200", f"major: 10 {_ALL_FEATURES}", 148, 128, 1.965,
                 2048, 233_472, 132_644_864, 191_502_876_672, 7_672_320_000_000),
}
# fmt: on


def dumped_config(folder: Path) -> Path | None:
    return min(folder.glob(_DUMPED), default=None)


def config_of(target: str) -> str:
    """Returns the target config of a card, a file or a dump folder, as text fit to be quoted in a script and posted."""
    if target.lower() in CARDS:
        return _compact(CARDS[target.lower()].config, target)
    path = dumped_config(Path(target)) or Path(target)
    if not path.is_file():
        raise XlaminError(f"There is no target {target!r}. Give {', '.join(CARDS)}, or a {_DUMPED} from --xla_dump_to.")
    limits.refuse_over(path.stat().st_size, _MOST_BYTES, "bytes in a target config", f"Give a {_DUMPED}.")
    return _compact(path.read_text(encoding="utf-8-sig", errors="replace"), target)


def _compact(text: str, target: str) -> str:
    matches = _TOKEN.findall(text)
    fields = [" ".join(field.split()) for field, _ in matches if field and not _NAMES_THE_MACHINE.match(field)]
    if any(stray for _, stray in matches) or not re.search(r'platform_name\s*:\s*"CUDA"', text):
        raise XlaminError(f"{target} is not the target config of an NVIDIA GPU. Give a {_DUMPED} from --xla_dump_to.")
    unbroken = " ".join(field.replace(" ", "\0") for field in fields)
    return textwrap.fill(unbroken, _WIDTH, break_long_words=False, break_on_hyphens=False).replace("\0", " ")
