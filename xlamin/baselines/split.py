"""Defines the baseline that splits a program into two or a few jits, cut where the time goes."""

from bisect import bisect_left
from collections.abc import Iterator

from xlamin import policy
from xlamin.baselines.base import Baseline, Clues, Plainness
from xlamin.baselines.boundaries import promising_sites
from xlamin.program.comparison import Comparison
from xlamin.program.edit import restage
from xlamin.program.graph import Program, stage_count, stages

_WARM_SHARE = 0.1
_EVEN_PARTS = 4


class Split(Baseline):
    """Jits each part of a program on its own.

    `at` holds the last id of each part. Without it, the program's stages are the parts.
    """

    name = "split"
    finds = ("compile",)
    cures = ("run",)
    phrase = "split into a few jits"
    advice = "Split the function into separately jitted parts, ending one after:"
    is_narrow = True
    plainness = Plainness.SMALL_EDIT
    undoes = ("recomputed", "fused")

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        ends = [run[-1].id for run in stages(program.ops)][:-1]
        top_level = {op.id for op in program.ops}
        choices: list[set[int]] = []
        if not clues.kernels:
            choices.append({program.ops[len(program.ops) * k // _EVEN_PARTS].id for k in range(1, _EVEN_PARTS)})
        roots = [max(top_level.intersection(each.ops), default=0) for each in clues.kernels if each.share > _WARM_SHARE]
        if roots and (before := [end for end in ends if end < min(roots)]):  # the hot fusions lose their producers
            choices.append({before[-1]})
        for kernel in clues.kernels:  # on its own, in case its neighbours spoil it
            if kernel.share > policy.HOT_SHARE and (ids := top_level.intersection(kernel.ops)):
                choices.append({max([end for end in ends if end < min(ids)], default=max(ids)), max(ids)})
        sites = [top_level.intersection(site.values) for site in promising_sites(program, clues.kernels)]
        ordered = [*choices[:1], *sites[:1], *choices[1:], *sites[1:]]
        snapped = ({ends[k] for id in ids if (k := bisect_left(ends, id)) < len(ends)} for ids in ordered)
        return iter(dict.fromkeys(Split(at=tuple(sorted(cuts))) for cuts in snapped if cuts))

    def apply(self, program: Program) -> Comparison | None:
        parts = restage(program, self.at) if self.at else program
        return Comparison(parts, "staged") if stage_count(parts.ops) > 1 else None

    def joined(self, other: Baseline) -> Baseline:
        return Split(at=tuple(sorted({*self.at, *other.at})))

    def line(self, program: Program) -> None:
        """Returns None, since where a part ends says nothing of where the fault is."""

    def places(self, program: Program) -> tuple[str, ...]:
        last = (op for op in program.ops if op.id in self.at)
        names = (f"{op.stage.name} at {op.stage.source}" if op.stage.source else op.kind for op in last)
        return tuple(dict.fromkeys(names))
