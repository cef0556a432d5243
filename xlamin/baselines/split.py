"""Two or a few jits, cut where the time goes."""

from collections.abc import Iterator
from itertools import accumulate

from xlamin.baselines.base import Baseline, Profile
from xlamin.baselines.stages import Stages
from xlamin.program.edit import restage
from xlamin.program.graph import Program, stages

_HOT_SHARE = 0.2


class Split(Stages):
    name = "split"
    phrase = "split into a few jits"

    def starts(self, program: Program, profile: Profile) -> Iterator[tuple[Baseline, Program]]:
        boundaries = list(accumulate(map(len, stages(program.ops))))[:-1]
        position = {op.results[0].id: k for k, op in enumerate(program.ops)}
        hot = [
            [position[id] for id in kernel.ops] for kernel in profile()[:3] if kernel.share > _HOT_SHARE and kernel.ops
        ]
        # Around a hot kernel, in case its neighbours spoil it; before its last op, in case its fusion does.
        choices = [{min(ops), max(ops) + 1} for ops in hot] + [{max(ops)} for ops in hot[:1]]
        for wanted in choices or [{len(program.ops) * k // 4 for k in (1, 2, 3)}]:
            if boundaries:
                yield self, restage(program, {min(boundaries, key=lambda at: abs(at - cut)) for cut in wanted})

    def could_win(self, program: Program, symptom: str, seconds: float) -> bool:
        return True
