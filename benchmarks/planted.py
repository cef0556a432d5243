"""Scores xlamin on known faults of XLA's, each planted in a program that is mostly a library's.

python benchmarks/planted.py [--set-aside | --all] [--only-reduce] [--no-judge] [--budget SECONDS] [PAIR ...]
python benchmarks/planted.py --cures [--set-aside | --all] [PAIR ...]

The scripts are in samples/scripts/planted, and the pairs.toml beside them has the answers. Each script marks its fault
with `# planted`, applies the known cure when given `--cured`, and has a `make_inputs` that returns its jitted
function's arguments. `--cures` checks each plant by that cure, and does not use xlamin.

The xlamin that is scored is the one that this interpreter imports, so PYTHONPATH can choose another checkout.
"""

import argparse
import json
import os
import pickle
import re
import runpy
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cases import SCRIPTS
from check_bundle import COMPILER_FAILURES, count_ops, differing
from commands import reduce_command

PLANTED = SCRIPTS / "planted"
XLA_FAULTS = ("run", "compile", "memory", "mismatch", "crash")  # Any other kind of finding is the user's to fix.
HOST_OPS = range(1_000, 20_001)
LEAST_GAIN = {"run": 1.5, "memory": 2.0}
MOST_OPS, LEAST_SHARE = 20, 0.75
TIMED_CALLS = 7
SCRIPT_SECONDS, JUDGE_SECONDS = 120, 600
GRACE_SECONDS = 60  # how long xlamin may overrun its budget before it is stopped
ANSWERS = (0, 3, 4)  # xlamin's exit statuses for a finding, for none, and for "could not tell"
DISCLAIMER = "Not shown to be"
LOWERED, OP_IS_PLANTED = "host ops:", "a planted line has the op"  # printed before compiling, which may crash


@dataclass(frozen=True)
class Pair:
    path: Path
    library: str
    function: str
    symptom: str
    op: str  # a regular expression for the planted op's name in StableHLO or CHLO
    jax: str  # the release on which the cure was seen to work, and so the one that it is scored on

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_set_aside(self) -> bool:
        return self.path.parent.name == "set_aside"

    @property
    def lines(self) -> list[int]:
        lines = enumerate(self.path.read_text().splitlines(), 1)
        return [number for number, line in lines if line.endswith("# planted")]

    def has_op(self, module_text: str) -> bool:
        return bool(re.search(rf"\b(?:stablehlo|chlo)\.(?:{self.op})\b", module_text))


def read_pairs(folder: Path) -> list[Pair]:
    answers = tomllib.loads((folder / "pairs.toml").read_text())
    return [Pair(folder / f"{name}.py", **answer) for name, answer in answers.items()]


# The pairs that are set aside have a folder of their own, so that one can work on this file without reading them.
PAIRS = read_pairs(PLANTED) + read_pairs(PLANTED / "set_aside")


class Run(NamedTuple):
    status: int | None  # None if it was stopped at its time limit
    stdout: str
    stderr: str
    seconds: float

    @property
    def output(self) -> str:
        return self.stderr + self.stdout

    @property
    def ending(self) -> str:
        return "out of time" if self.status is None else f"exit status {self.status}"


def run(command: list[str], limit: float) -> Run:
    """Runs a command with an empty cache directory, so that it cannot reuse what an earlier one measured."""
    start = time.monotonic()
    with (
        tempfile.TemporaryFile("w+", errors="replace") as out,
        tempfile.TemporaryFile("w+", errors="replace") as err,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache,
    ):
        environment = os.environ | {"XDG_CACHE_HOME": cache}
        # With a process group of its own, the time limit also ends the command's children.
        process = subprocess.Popen(command, stdout=out, stderr=err, env=environment, process_group=0)
        try:
            status = process.wait(limit)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        out.seek(0)
        err.seek(0)
        return Run(status, out.read(), err.read(), time.monotonic() - start)


def run_alone(pair: Pair) -> Run:
    return run([sys.executable, str(pair.path)], SCRIPT_SECONDS)


def scored_package() -> str:
    """Returns the folder of the xlamin that the commands will import."""
    found = run([sys.executable, "-P", "-c", "import xlamin; print(xlamin.__path__[0])"], SCRIPT_SECONDS)
    if found.status != 0:
        sys.exit(f"{sys.executable} cannot import xlamin. Install it, or name a checkout in PYTHONPATH.")
    return found.stdout.strip()


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))


def yes(holds: bool) -> str:
    return "yes" if holds else "**no**"


class Observation(NamedTuple):
    outputs: list[np.ndarray]
    milliseconds: float = 0.0
    megabytes: float = 0.0  # of XLA's temporaries


def operations_under(operation: Any) -> Iterator[Any]:
    for region in operation.regions:
        for block in region.blocks:
            for child in block.operations:
                yield child.operation
                yield from operations_under(child)


def is_op_on_planted_line(pair: Pair, module: Any) -> bool:
    """Checks the answer itself: the op that a repro must keep has to come from a line that is marked."""
    places = [f'{pair.path.name}":{line}:' for line in pair.lines]
    functions = {
        each.name.value: each.operation for each in module.body.operations if each.operation.name == "func.func"
    }

    def is_or_calls_op(operation: Any) -> bool:
        # JAX shares the body of a jitted helper such as jnp.roll, so only the call to it has the user's line.
        if operation.name == "func.call":
            return any(map(is_or_calls_op, operations_under(functions[operation.attributes["callee"].value])))
        return pair.has_op(operation.name)

    operations = operations_under(module.operation)
    return any(is_or_calls_op(each) for each in operations if any(place in str(each.location) for place in places))


def observe(pair: Pair, way: str) -> Observation:
    """Calls the pair's function in this process. The way is `planted`, `cured` or `eager`."""
    import jax

    sys.argv = [str(pair.path), *(["--cured"] if way == "cured" else [])]
    script = runpy.run_path(str(pair.path))
    function, inputs = script[pair.function], script["make_inputs"]()

    def call() -> tuple[float, list[np.ndarray]]:
        # The function may donate its arguments, so each call gets copies.
        own = jax.block_until_ready(jax.tree.map(lambda x: x.copy() if isinstance(x, jax.Array) else x, inputs))
        start = time.perf_counter()
        outputs = jax.block_until_ready(function(*own))
        milliseconds = 1e3 * (time.perf_counter() - start)
        arrays = [leaf for leaf in jax.tree.leaves(outputs) if isinstance(leaf, jax.Array)]
        return milliseconds, [np.asarray(x) for x in arrays if not jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)]

    if way == "eager":
        with jax.disable_jit():
            return Observation(call()[1])
    lowered = function.lower(*inputs)
    lowered = getattr(lowered, "lowered", lowered)  # Equinox wraps JAX's own.
    module = lowered.compiler_ir("stablehlo")
    if is_op_on_planted_line(pair, module):
        print(OP_IS_PLANTED)
    print(LOWERED, count_ops(module), flush=True)
    megabytes = lowered.compile().memory_analysis().temp_size_in_bytes / 1e6
    outputs = call()[1]
    times = [call()[0] for _ in range(TIMED_CALLS if pair.symptom == "run" else 1)]
    return Observation(outputs, statistics.median(times), megabytes)


def observe_afresh(pair: Pair, way: str) -> tuple[Run, Observation | None]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "observation"
        child = run([sys.executable, __file__, pair.name, "--observe", way, str(file)], SCRIPT_SECONDS)
        return child, Observation(*pickle.loads(file.read_bytes())) if child.status == 0 else None


def crash_of(child: Run) -> str | None:
    """Names the signal or the compiler's failure that ended a run, if one did."""
    if child.status and child.status < 0 and child.status != -signal.SIGKILL:
        return signal.Signals(-child.status).name
    failure = re.search(COMPILER_FAILURES, child.output) if child.status else None
    return failure[0] if failure else None


def failure_of(way: str, child: Run) -> str:
    return f"the {way} side failed, {child.ending}: {' '.join(child.stderr.split())[-150:]}"


def cure_effect(pair: Pair, child: Run, planted: Observation | None) -> tuple[bool, str]:
    """Returns whether the cure shows the planted fault, and what it does in words."""
    cured_child, cured = observe_afresh(pair, "cured")
    if not cured:
        return False, failure_of("cured", cured_child)
    if pair.symptom == "crash":
        crash = crash_of(child) if LOWERED in child.output else None
        return bool(crash), f"{crash or 'no crash'} → runs"
    if not planted:
        return False, failure_of("planted", child)
    changed = differing(planted.outputs, cured.outputs)
    if pair.symptom == "mismatch":
        eager_child, eager = observe_afresh(pair, "eager")
        if not eager:
            return False, failure_of("eager", eager_child)
        before, after = (differing(side.outputs, eager.outputs) for side in (planted, cured))
        return before > 0 and after == 0, f"{100 * before:.3g}% → {100 * after:.3g}% of an output differs from eager"
    if changed > 1e-3:
        return False, f"the cure changes {changed:.1%} of an output"
    if pair.symptom == "run":
        before, after, unit = planted.milliseconds, cured.milliseconds, "ms"
    else:
        before, after, unit = planted.megabytes, cured.megabytes, "MB"
    return before >= LEAST_GAIN[pair.symptom] * after, f"{before:.1f} → {after:.1f} {unit}, {before / after:.1f}x"


def check_cures(pairs: list[Pair]) -> bool:
    print_head("pair", "library", "symptom", "planted op", "host ops", "the cure", "script seconds", "sound")
    sound = 0
    for pair in pairs:
        child, planted = observe_afresh(pair, "planted")
        counted = re.search(rf"{LOWERED} (\d+)", child.output)
        ops = int(counted[1]) if counted else 0
        is_cured, effect = cure_effect(pair, child, planted)
        alone = run_alone(pair)
        ends_as_expected = bool(crash_of(alone)) if pair.symptom == "crash" else alone.status == 0
        demands = {
            "the cure does not show it": is_cured,
            f"the script ended with {alone.ending}": ends_as_expected,
            "the host's size is out of range": ops in HOST_OPS,
            "no planted line has the op": OP_IS_PLANTED in child.stdout,
        }
        flaws = [flaw for flaw, is_met in demands.items() if not is_met]
        sound += not flaws
        verdict = f"**no**: {'; '.join(flaws)}" if flaws else "yes"
        op = pair.op.replace("|", " or ")
        print_row(pair.name, pair.library, pair.symptom, op, f"{ops:,}", effect, f"{alone.seconds:.1f}", verdict)
    print(f"\njax {version('jax')}: {sound} of {len(pairs)} plants are shown by their cures.")
    return sound == len(pairs)


class Finding(NamedTuple):
    kind: str
    function: str
    file: str | None
    line: int | None

    def is_on_planted_line(self, pair: Pair) -> bool:
        return self.file == pair.path.name and self.line in pair.lines


def findings_of_check(check: Run) -> list[Finding]:
    if check.status not in ANSWERS:
        return []
    return [Finding(*(each[key] for key in Finding._fields)) for each in json.loads(check.stdout)["findings"]]


def findings_of_reduce(output: str, reduced_symptom: str) -> list[Finding]:
    """Reads the findings that `reduce` printed, because report.json has no line.

    The one that it goes on to reduce is `Found: function (file:line)`. Any other is `[kind] function (file:line)`.
    """
    words = " ".join(output.split())  # The terminal's lines may be wrapped.
    printed = re.findall(r"(?:Found:(?! \[)|(?<!\S)\[([a-z]+)\]) (\S+)(?: \((\S+\.py):(\d+)\))?", words)
    return [
        Finding(kind or reduced_symptom, function, file or None, int(line) if line else None)
        for kind, function, file, line in printed
    ]


@dataclass
class Score:
    pair: Pair
    findings: list[Finding]  # worst first
    report: dict[str, Any] | None  # the bundle's report.json
    repro: str  # in StableHLO
    seconds: float
    script_seconds: float
    is_disclaimed: bool  # `reduce` said that the repro was not shown to have the original's fault
    reduce_ending: str
    check_seconds: float | None = None
    check_failure: str = ""
    passes_judge: bool | None = None

    @property
    def finding(self) -> Finding | None:
        """Returns the first finding of the planted kind. Naming many lines must not raise the score."""
        return next((each for each in self.findings if each.kind == self.pair.symptom), None)

    @property
    def has_right_line(self) -> bool:
        return self.finding is not None and self.finding.is_on_planted_line(self.pair)

    @property
    def blames_user(self) -> bool:
        """Tells whether the planted fault was called the user's to fix. A script may have true faults elsewhere."""
        return any(
            each.is_on_planted_line(self.pair) or (each.function == self.pair.function and not self.finding)
            for each in self.findings
            if each.kind not in XLA_FAULTS
        )

    @property
    def claims_falsely(self) -> bool:
        """Tells whether a repro without the planted op was handed over as the fault in the user's function.

        A confirmed repro makes that claim unless the output withdraws it. So a change of wording cannot hide one.
        """
        is_claimed = self.report is not None and self.report["confirmed"] and not self.is_disclaimed
        return is_claimed and not self.pair.has_op(self.repro)

    @property
    def is_confirmed(self) -> bool:
        return self.report is not None and self.report["confirmed"] and self.report["symptom"] == self.pair.symptom

    @property
    def ops(self) -> int | None:
        return self.report["ops"]["reduced"] if self.report else None

    @property
    def is_reduced(self) -> bool:
        is_small = self.ops is not None and self.ops <= MOST_OPS
        return self.is_confirmed and is_small and self.pair.has_op(self.repro) and self.passes_judge is not False

    @property
    def seconds_beyond_script(self) -> float:
        return self.seconds - self.script_seconds


def score_pair(pair: Pair, bundle: Path, budget: float, *, with_check: bool, with_judge: bool) -> Score:
    shutil.rmtree(bundle, ignore_errors=True)
    alone = run_alone(pair)
    reduction = run(reduce_command(pair.path, bundle, "--budget", f"{budget:g}"), budget + GRACE_SECONDS)
    bundle.with_suffix(".log").write_text(f"{reduction.output}\n{reduction.ending}\n")
    report, repro = None, ""
    if (bundle / "report.json").exists() and (bundle / "reduced.mlir").exists():
        report, repro = json.loads((bundle / "report.json").read_text()), (bundle / "reduced.mlir").read_text()
    findings = findings_of_reduce(reduction.output, report["symptom"] if report else "")
    findings = [each for each in findings if each.kind]
    is_disclaimed = DISCLAIMER in " ".join(reduction.output.split())
    score = Score(pair, findings, report, repro, reduction.seconds, alone.seconds, is_disclaimed, reduction.ending)
    if with_check:
        check = run([sys.executable, "-P", "-m", "xlamin", "check", "--json", str(pair.path)], budget + GRACE_SECONDS)
        bundle.with_suffix(".check.log").write_text(f"{check.output}\n{check.ending}\n")
        score.findings, score.check_seconds = findings_of_check(check), check.seconds
        if check.status not in ANSWERS:
            score.check_failure = f"check failed, {check.ending}"
    if with_judge and score.is_confirmed:
        judge = Path(__file__).with_name("check_bundle.py")
        verdict = run([sys.executable, str(judge), str(bundle), "--symptom", pair.symptom], JUDGE_SECONDS)
        bundle.with_suffix(".judge.log").write_text(verdict.output)
        score.passes_judge = verdict.status == 0
    return score


def cells_of(score: Score) -> dict[str, object]:
    """Returns a pair's row of the table, by the columns' titles."""
    pair, finding = score.pair, score.finding
    line = "-"
    if finding:
        line = str(finding.line) if score.has_right_line else f"**wrong**: {finding.file}:{finding.line}"
    other_kinds = ", ".join(each.kind for each in score.findings)
    return {
        "pair": pair.name + (" (set aside)" if pair.is_set_aside else ""),
        "library": pair.library,
        "symptom": pair.symptom,
        "found": "yes" if finding else f"**no**: {other_kinds or score.check_failure or 'nothing'}",
        "line": line,
        "blames the user": "**yes**" if score.blames_user else "no",
        "check seconds": "-" if score.check_seconds is None else f"{score.check_seconds:.0f}",
        "confirmed": yes(score.is_confirmed) if score.report else f"**no bundle**, {score.reduce_ending}",
        "has the op": yes(pair.has_op(score.repro)) if score.report else "-",
        "false claim": "**yes**" if score.claims_falsely else "no",
        "ops": f"{score.ops:,}" if score.report else "-",
        "the judge": {None: "-", True: "passes", False: "**fails**"}[score.passes_judge],
        "script seconds": f"{score.script_seconds:.0f}",
        "reduce seconds": f"{score.seconds:.0f}",
        "beyond the script": f"{score.seconds_beyond_script:.0f}",
    }


def meets_target(scores: list[Score]) -> bool:
    reduced = sum(each.is_reduced for each in scores)
    return reduced >= LEAST_SHARE * len(scores) and not any(each.blames_user or each.claims_falsely for each in scores)


def score_all(pairs: list[Pair], out: Path, budget: float, *, with_check: bool, with_judge: bool) -> bool:
    print(f"Scoring {scored_package()}.\n")
    out.mkdir(parents=True, exist_ok=True)
    scores: list[Score] = []
    for pair in pairs:
        score = score_pair(pair, out / pair.name, budget, with_check=with_check, with_judge=with_judge)
        cells = cells_of(score)
        if not scores:
            print_head(*cells)
        print_row(*cells.values())
        scores.append(score)
    totals = {
        "found": sum(each.finding is not None for each in scores),
        "at the right line": sum(each.has_right_line for each in scores),
        f"reduced to at most {MOST_OPS} ops with the planted op": sum(each.is_reduced for each in scores),
        "so reduced within a minute of the script's end": sum(
            each.is_reduced and each.seconds_beyond_script <= 60 for each in scores
        ),
        "with another fault's repro given as the function's": sum(each.claims_falsely for each in scores),
        "called the user's to fix": sum(each.blames_user for each in scores),
    }
    if with_judge:
        totals["passed by the judge"] = sum(bool(each.passes_judge) for each in scores)
    print(f"\njax {version('jax')}, of {len(scores)}: {'; '.join(f'{n} {what}' for what, n in totals.items())}.")
    print(f"The median reduction took {statistics.median(each.seconds for each in scores):.0f} s. Logs are in {out}.")
    return meets_target(scores)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", nargs="*", metavar="PAIR", help="by default, those for the installed jax")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--set-aside", action="store_true", help="only the pairs that are set aside")
    which.add_argument("--all", action="store_true", help="the pairs that are set aside too")
    parser.add_argument("--cures", action="store_true", help="check each plant by its cure, without xlamin")
    parser.add_argument("--budget", type=float, default=240, help="seconds for each reduction")
    parser.add_argument("--only-reduce", action="store_true", help="skip `check`, and score what `reduce` finds")
    parser.add_argument("--no-judge", action="store_true", help="do not run check_bundle.py")
    parser.add_argument("--out", type=Path, default=Path("build/planted"), help="for the bundles and logs")
    parser.add_argument("--observe", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    by_name = {pair.name: pair for pair in PAIRS}
    if unknown := [name for name in args.pairs if name not in by_name]:
        parser.error(f"no such pair: {', '.join(unknown)}")
    pairs = [by_name[name] for name in args.pairs]
    if args.observe:
        way, file = args.observe
        Path(file).write_bytes(pickle.dumps(tuple(observe(pairs[0], way))))
        return 0
    if not (args.all or args.set_aside) and any(pair.is_set_aside for pair in pairs):
        parser.error("a pair that is set aside needs --set-aside or --all")
    if not pairs:
        wanted = [pair for pair in PAIRS if args.all or pair.is_set_aside == args.set_aside]
        pairs = [pair for pair in wanted if pair.jax == version("jax")]
        if not pairs:
            releases = " or ".join(sorted({pair.jax for pair in wanted}))
            parser.error(f"no pair is scored on jax {version('jax')}; install {releases}, or name the pairs")
    if args.cures:
        return 0 if check_cures(pairs) else 1
    passed = score_all(pairs, args.out, args.budget, with_check=not args.only_reduce, with_judge=not args.no_judge)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
