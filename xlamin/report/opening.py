"""Words the facts with which a draft opens: what is at fault, in which releases, and on what devices."""

import re
from collections.abc import Iterator
from typing import Any

from packaging.version import Version

from xlamin.explain.culprits import Culprit
from xlamin.policy import CURES
from xlamin.report.record import Report
from xlamin.report.upstream import uses_shardy
from xlamin.symptoms.death import Death
from xlamin.symptoms.difference import Difference

_FAILED_PASS = re.compile(r"Failed after ([\w.-]*\w)")
_NAME = re.compile(r"[\w.=,+-]+")


def facts(report: Report[Any], *, has_data: bool) -> dict[str, str]:
    """Returns each fact under its label."""
    found = {
        "Cause": " ".join(_cause(report)),
        "Error": _error(report.reduced, has_data) if isinstance(report.reduced, Difference) else "",
        "Ops": " ".join(_ops(report)),
        "Extent": extent(report),
        "Releases": " ".join(_releases(report)),
        "Devices": " ".join(_devices(report)),
    }
    return {label: text for label, text in found.items() if text}


def at_fault(report: Report[Any]) -> str:
    """Returns the name of the pass or option at fault, if one is known."""
    baseline, failed = report.other_way, _failed_pass(report)
    names = [each.name for each in report.culprits or ()] + ([baseline.label] if baseline.flags else [])
    return next((name for name in (failed, *names) if _NAME.fullmatch(name)), "")


def extent(report: Report[Any]) -> str:
    """Returns which part of the original's loss the script shows, if that is not all of it."""
    found, whose = [], "the original's"
    if report.share < CURES:
        cost = "time" if report.criterion.needs_clock else "memory"
        found.append(f"The script stands for ops that take {report.share:.0%} of the original's {cost}.")
        whose = "their"
    if part := report.part:
        found.append(f"The script shows {part.share:.0%} of {whose} gap: {part.what}. The rest is {part.rest}.")
    return " ".join(found)


def _failed_pass(report: Report[Any]) -> str:
    found = _FAILED_PASS.search(report.reduced.message) if isinstance(report.reduced, Death) else None
    return found[1] if found else ""


def _cause(report: Report[Any]) -> Iterator[str]:
    if report.mark and report.mark.how != "itself":
        yield f"The time goes on {report.mark.words('`')}."
    if failed := _failed_pass(report):
        yield f"XLA's verifier fails after the pass `{failed}`."
    if culprits := [each for each in report.culprits or () if _NAME.fullmatch(each.name)]:
        yield _of_culprit(culprits[0])
        if culprits[1:]:
            yield f"So does {' or '.join(_turning_off(each.name) for each in culprits[1:])}."
    elif (baseline := report.other_way).flags:
        yield f"The script's two sides differ only by {_turning_off(baseline.label)}."
    if isinstance(report.reduced, Difference) and (cause := report.reduced.cause):
        yield f"It comes from {cause.partition(' (')[0] if culprits else cause}."
    yield from report.observations
    if report.culprits == [] and not failed and not report.other_way.flags:
        yield "No pass or option was found that removes it."


def _turning_off(label: str) -> str:
    parts = label.split(",")
    return " and ".join(f"setting `{part}`" if "=" in part else f"disabling the pass `{part}`" for part in parts)


def _of_culprit(culprit: Culprit) -> str:
    what, in_original = _turning_off(culprit.name), culprit.removed_in_original
    if culprit.ratio_without:
        effect = f"removes {culprit.removed:.0%} of the gap"
        also = f", and {in_original:.0%} in the program that this came from" if in_original else ""
    else:
        effect, also = "removes it", ", also in the program that this came from" if in_original else ""
    return f"{what[0].upper()}{what[1:]} {effect}{also}."


def _error(seen: Difference, has_data: bool) -> str:
    """Returns sentences on how many elements are wrong, and on the worst of them.

    Where the script reads the user's values, only the error's relative size is given.
    """
    words = f"{seen.wrong:,} of {seen.total:,} elements {'is' if seen.wrong == 1 else 'are'} wrong."
    if not (example := seen.example):
        return words
    relative, reference = example.relative_error, "float64" if seen.has_reference else "the reference"
    if has_data:
        return words + (f" The worst has a relative error of {relative:.1g} against {reference}." if relative else "")
    words += f" The worst is {example.slow} under jit, {example.fast} in `fast`, and {example.exact} in {reference}"
    return words + (f": a relative error of {relative:.2g}." if relative else ".")


def _ops(report: Report[Any]) -> Iterator[str]:
    if report.kinds:
        yield f"{', '.join(f'`{kind}`' for kind in report.kinds)}."
    if report.kernels and _NAME.fullmatch((kernel := report.kernels[0]).name):
        yield f"The kernel `{kernel.name}` takes {kernel.share:.0%} of the time."


def _releases(report: Report[Any]) -> Iterator[str]:
    if not report.versions:
        return
    yield f"{releases_tried(report)}."
    names = {"first_bad": "The first bad release", "first_bad_original": "For the original program it"}
    names["first_fixed"] = "The first fixed release"
    yield from (f"{names[key]} is {version}." for key, version in report.boundaries.items() if key in names)
    if any(each.latest and each.reproduces for each in report.versions.values()):
        yield "The latest release has it."


def releases_tried(report: Report[Any]) -> str:
    """Returns a sentence, without its full stop, on the releases that have the fault and those that do not."""
    assert report.environment
    tried = {name: each.reproduces for name, each in (report.versions or {}).items()} | {report.environment.jax: True}
    in_order = sorted(tried, key=lambda name: (name == "nightly", Version("0" if name == "nightly" else name)))
    having, lacking = (", ".join(name for name in in_order if tried[name] is wanted) for wanted in (True, False))
    return f"It shows on jax {having}" + (f", and not on {lacking}" if lacking else "")


def _devices(report: Report[Any]) -> Iterator[str]:
    setup = report.setup
    if report.devices > 1:
        kind = "simulated CPU devices, which share one machine's cores" if setup.backend == "cpu" else "devices"
        yield f"It is partitioned by {'Shardy' if uses_shardy(setup) else 'GSPMD'} over {report.devices} {kind}."
    if setup.target:
        yield "It was compiled for the GPU named below without one, so with no autotuning, and was never run there."
