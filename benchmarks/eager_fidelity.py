"""Times the gas solver's `eager` baseline against its real function without the outer jit, each in fresh processes."""

import runpy
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

from cases import CASES

SCRIPT = CASES["gas_dynamics"].path


def one_process(which: str) -> float:
    import jax

    if which == "real":
        script = runpy.run_path(str(SCRIPT), run_name="__main__")
        slow, fast, inputs = script["step"], script["step"].__wrapped__, (script["state"],)
    else:
        script = runpy.run_path(which)
        slow, fast, inputs = script["slow"], script["fast"], script["make_inputs"]()

    def block(function, calls):
        return timeit.repeat(lambda: jax.block_until_ready(function(*inputs)), number=1, repeat=calls)[1:]

    return statistics.median(seconds for _ in range(4) if block(slow, 2) for seconds in block(fast, 6))


def main() -> None:
    from xlamin.baselines.eager import Eager
    from xlamin.capture.recording import CaptureFolder
    from xlamin.capture.run import capture
    from xlamin.capture.target import Target
    from xlamin.lift.script import lift

    with tempfile.TemporaryDirectory() as work:
        folder = CaptureFolder(Path(work))
        (variant,) = capture(Target.of_path(SCRIPT), folder, "cpu", 1, 120).functions[0].variants
        lift(Eager().apply(folder.program(variant)), variant.setup, folder.store, None).write(Path(work))
        sides = {"real": "real", "baseline": f"{work}/repro.py"}
        runs = [
            [float(subprocess.check_output([sys.executable, __file__, side]).split()[-1]) for side in sides.values()]
            for _ in range(5)
        ]
    real, baseline = map(statistics.median, zip(*runs))
    print(f"real {1e3 * real:.1f} ms, baseline {1e3 * baseline:.1f} ms: {100 * (baseline / real - 1):+.0f}%")


if __name__ == "__main__":
    print(one_process(sys.argv[1])) if sys.argv[1:] else main()
