"""Measures how much slower a script's loop runs under capture, and whether the account is right for it.

python benchmarks/capture_cost.py
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from xlamin.capture.recording import CaptureFolder
from xlamin.capture.run import capture
from xlamin.capture.target import Target

ROUNDS = 9
TIMED = """
import sys, time
import jax, jax.numpy as jnp, numpy as np
{setup}
state = jax.block_until_ready(step(state, *batch(0)))
start = time.perf_counter()
for k in range({steps}):
    state = step(state, *batch(k))
jax.block_until_ready(state)
open(sys.argv[1], "w").write(str(time.perf_counter() - start))
"""
TINY = """
step, state, batch = jax.jit(lambda w: w + 1e-5 * (jnp.array([120.0, 80.0]) - w)), jnp.zeros(2), lambda k: ()
"""
TRAINING = """
rng = np.random.default_rng(0)
x, y = rng.normal(size=(4096, 256)).astype("f4"), rng.normal(size=(4096, 8)).astype("f4")
state = [jnp.asarray(rng.normal(0, 0.05, shape), "f4") for shape in [(256, 384), (384, 384), (384, 8)]]
batch = lambda k: (x[k % 8 * 512 :][:320], y[k % 8 * 512 :][:320])  # for a step of about 2 ms on two cores

@jax.jit
def step(weights, x, y):
    loss = lambda w: jnp.mean((jnp.tanh(jnp.tanh(x @ w[0]) @ w[1]) @ w[2] - y) ** 2)
    return jax.tree.map(lambda w, g: w - 0.01 * g, weights, jax.grad(loss)(weights))
"""
LOOPS = {"tiny calls": (TINY, 300_000, 2.0), "training": (TRAINING, 2000, 1.1)}  # with the most that each may cost


def main() -> int:
    passed = True
    for name, (setup, steps, most) in LOOPS.items():
        alone, captured, jitted = [], [], []
        with tempfile.TemporaryDirectory() as folder:
            script, seconds = Path(folder, "loop.py"), Path(folder, "seconds")
            script.write_text(TIMED.format(setup=setup, steps=steps))
            for _ in range(ROUNDS):
                subprocess.run([sys.executable, script, seconds], check=True)
                alone.append(float(seconds.read_text()))
                recording = capture(Target("script", str(script), (str(seconds),)), CaptureFolder(Path(folder)))
                captured.append(float(seconds.read_text()))
                jitted.append(recording.account.seconds["jitted"])
        # The machine's speed drifts, so each run under capture is set against the one just before it.
        ratios = sorted(after / before for before, after in zip(alone, captured))
        ratio = statistics.median(ratios)
        alone, captured, jitted = map(statistics.median, (alone, captured, jitted))
        print(
            f"{name}: {1e3 * alone / steps:.3g} ms a step. {alone:.2f} s alone and {captured:.2f} s under capture. "
            f"The median pair of runs gives {ratio:.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f}). "
            f"The account gives the jitted calls {jitted:.2f} s."
        )
        passed &= ratio <= most and alone / 2 < jitted < 2 * alone
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
