"""Says what the suspect's kernels do that the baseline's do not."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from xlamin.measure.collectives import GATHERING, Collective
from xlamin.measure.profile import Kernel
from xlamin.program.cost import MOVES_ONLY
from xlamin.program.graph import CONTROL_FLOW, Program

_LIBRARY = re.compile(r'custom_call_target="([^"]+)"|"kind":"(__\w+)"|\s(convolution|dot)\(')
_NEVER_COPIED = ("convolution", "dot_general")  # the kernels that lay out their operands bear their names too


def named_first(kernels: Sequence[Kernel]) -> list[Kernel]:
    """Moves the time that has no name to the end, since a draft quotes the HLO of the first kernel."""
    return sorted(kernels, key=lambda kernel: not kernel.hlo)


def duplicated_work(program: Program, kernels: Sequence[Kernel]) -> Iterator[str]:
    """Yields a sentence if the optimised HLO computes ops in several fusions.

    A baseline that stores its intermediates does each of these once.
    """
    costly = {
        op.id for op in program.ops if op.kind not in (*MOVES_ONLY, *_NEVER_COPIED) and op.name not in CONTROL_FLOW
    }
    places = Counter(id for kernel in kernels if "fusion(" in kernel.hlo for id in kernel.ops if id in costly)
    if repeated := [count for count in places.values() if count > 1]:
        yield f"{len(repeated)} of its ops are each computed in several fusions (up to {max(repeated)})."


def unasked_exchange(gathering: Sequence[int], found: Sequence[Collective]) -> Iterator[str]:
    """Names the largest exchange that the partitioner adds for one of the ops that are `gathering`."""
    exchanges = [each.opcode for each in found if each.opcode in GATHERING]
    if gathering and exchanges:
        yield f"The partitioner adds a large `{exchanges[0]}` that the script does not ask for."


def lost_kernels(suspect_hlo: str, baseline_hlo: str) -> Iterator[str]:
    own, other = ({"".join(match) for match in _LIBRARY.findall(text)} for text in (suspect_hlo, baseline_hlo))
    for name in sorted(other - own):
        if re.fullmatch(r"[\w$.]+", name):
            yield f"The baseline's optimised HLO has `{name}`, and the jitted program's does not."
