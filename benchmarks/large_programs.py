"""How xlamin's own time before the first trial, and its memory, grow from 10,000 ops to 100,000.

Each module is read and examined as `xlamin check` would, up to the first request to a worker. Times are processor
seconds. The cost of a tiny module, which is nearly all imports, is taken off both figures before they are compared.
"""

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

SIZES = (50, 10_000, 100_000)  # from 10,000 ops on, triage also looks for repeats, so both sizes do the same work
MOST_GROWTH = 12
ROUNDS = 5  # of the two small sizes, whose difference is not much above their noise
KINDS = ("add", "multiply", "tanh", "subtract", "maximum")
TYPE = "tensor<64xf32>"


def module(ops, shape):
    """One unrolled loop, or ops in no order."""
    rng, lines = random.Random(0), []
    for k in range(ops):
        kind = KINDS[k % len(KINDS)] if shape == "loop" else rng.choice(KINDS)
        operands = [f"%x{k}"] if kind == "tanh" else [f"%x{k}", f"%x{k - 3}" if k > 3 and k % 5 else "%w"]
        lines.append(f"%x{k + 1} = stablehlo.{kind} {', '.join(operands)} : {TYPE}")
    head = f"module @jit_large {{ func.func public @main(%x0: {TYPE}, %w: {TYPE}) -> {TYPE} {{"
    return "\n".join([head, *lines, f"return %x{ops} : {TYPE}", "} }"])


class FirstTrial(BaseException):
    pass


def measure(path):
    from xlamin.capture.recording import CaptureFolder
    from xlamin.capture.run import capture
    from xlamin.capture.target import Target
    from xlamin.measure.bench import Bench
    from xlamin.measure.budget import Budget
    from xlamin.program.comparison import Setup
    from xlamin.triage.question import Question
    from xlamin.triage.triage import triage

    class Stopping(Bench):
        def worker(self, *_):
            raise FirstTrial

    folder = CaptureFolder(path.parent)
    recording = capture(Target.of_path(path), folder, "cpu", 600, 600)
    with suppress(FirstTrial):
        triage(Stopping(Setup(), folder.store, Budget(600)), folder, recording, Question(), lambda _: None)
        sys.exit("No trial was started.")
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(each.ru_utime + each.ru_stime for each in usages), sum(each.ru_maxrss for each in usages) / 1024


def in_new_process(ops, shape):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.mlir"
        path.write_text(module(ops, shape))
        rounds = 1 if ops == SIZES[-1] else ROUNDS
        runs = [json.loads(subprocess.check_output([sys.executable, __file__, path])) for _ in range(rounds)]
        return [statistics.median(figure) for figure in zip(*runs)]


def main():
    print("| module | figure | 50 ops | 10,000 | 100,000 | growth |\n|---|---|--:|--:|--:|--:|")
    worst = 0.0
    for shape in ("loop", "irregular"):
        figures = zip(*(in_new_process(ops, shape) for ops in SIZES))
        for name, (fixed, small, large) in zip(("seconds", "MB"), figures):
            growth = (large - fixed) / max(small - fixed, 1e-3)
            worst = max(worst, growth)
            print(f"| {shape} | {name} | {fixed:.1f} | {small:.1f} | {large:.1f} | {growth:.1f}x |", flush=True)
    return 0 if worst <= MOST_GROWTH else 1


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(Path(sys.argv[1]))))
    else:
        sys.exit(main())
