"""Finds a large argument that each call replaces by a result, and that is copied because it is not donated."""

from msgspec.structs import replace

from xlamin import policy
from xlamin.baselines.donated import Donated
from xlamin.capture.recording import Replaced
from xlamin.explore.examination import Examination
from xlamin.triage.findings import Finding


def _replaced(examination: Examination) -> dict[Replaced, int]:
    """Returns the arguments that the user could donate, with their bytes."""
    sizes = {each.var.id: each.var.type.bytes for each in examination.program.inputs}
    known = [] if examination.function.library else examination.variant.replaced
    return {each: sizes[each.input] for each in known if each.input in sizes}


def replaced_inputs(examination: Examination) -> list[int]:
    """Returns their ids, if they are large enough for donating to matter."""
    replaced = _replaced(examination)
    return [each.input for each in replaced] if sum(replaced.values()) >= policy.DONATION_BYTES else []


def finding(examination: Examination, measured: Finding) -> Finding:
    """Returns the measured gain of donating as the user's finding."""
    replaced = _replaced(examination)
    names = tuple(dict.fromkeys(each.argument for each in replaced))
    positions = tuple(dict.fromkeys(each.position for each in replaced))
    option = f"donate_argnames={names!r}" if None in positions else f"donate_argnums={positions!r}"
    used_up = "The array that is passed is then used up."
    if examination.function.jitted_by == "equinox":
        option = 'donate="all"' if 0 in positions or None in positions else 'donate="all-except-first"'
        used_up = "Every array that it donates is then used up, so pass none that is needed again."
    return replace(
        measured,
        kind="donation",
        summary=measured.summary.replace(f"under jit than {Donated.phrase}", f"than with {', '.join(names)} donated"),
        cause=f"{sum(replaced.values()) / 1e6:.3g} MB of arguments are replaced by results, and are not donated",
        fix=f"Give its jit {option}, so that XLA may update in place. {used_up}",
    )
