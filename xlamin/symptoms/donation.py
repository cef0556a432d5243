"""A large argument that each call replaces by a result, and that is copied because it is not donated."""

from dataclasses import replace

from xlamin.baselines import Donated
from xlamin.measure.profile import hottest_op
from xlamin.symptoms.examination import Diagnosis, Examination
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Holds

_LEAST_BYTES = 4 << 20
_LEAST_RATIO = 2.0  # donating gains a little almost anywhere, by sparing an allocation


def missing_donation(examination: Examination, run: GapCriterion) -> Diagnosis | None:
    sizes = {each.var.id: each.var.type.bytes for each in examination.program.inputs}
    replaced = [each for each in examination.replaced if each.input in sizes]
    if (size := sum(sizes[each.input] for each in replaced)) < _LEAST_BYTES:
        return None
    baseline = Donated(at=tuple(each.input for each in replaced))
    verdict = examination.check(replace(run, floor=_LEAST_RATIO), baseline)
    if not isinstance(verdict, Holds):
        return None
    seen, names = verdict.seen, tuple(dict.fromkeys(each.argument for each in replaced))
    positions = tuple(dict.fromkeys(each.position for each in replaced))
    option = f"donate_argnames={names!r}" if None in positions else f"donate_argnums={positions!r}"
    hottest = hottest_op(examination.kernels, examination.program)
    return Diagnosis(
        "donation",
        f"runs {seen.ratio:.1f}x slower than with {', '.join(names)} donated "
        f"({run.amount(seen.slow)} against {run.amount(seen.fast)})",
        cause=f"{size / 1e6:.3g} MB of arguments are replaced by results, and are not donated",
        fix=f"Give its jit {option}, so that XLA may update in place. The array that is passed is then used up.",
        source=hottest[0].source if hottest else None,
        seconds_lost=seen.gap,
        baseline=baseline,
        ratio=seen.ratio,
    )
