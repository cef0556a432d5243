"""Two other reducers: plain ddmin over ops, and Shrink Ray on the StableHLO text.

Both get xlamin's capture, warm worker, compilation cache, eager baseline and threshold for nothing, and their clock
starts only at their first trial. Each may search for as long as xlamin took after triage, and at least for
LEAST_SECONDS. What differs is the search, and a fixed number of timing rounds.
"""

import shutil
import socket
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from xlamin.baselines.eager import Eager
from xlamin.errors import XlaminError
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.measure.probe import Probe
from xlamin.measure.statistics import Estimate, Plan, within_process
from xlamin.program.edit import keep_ops
from xlamin.program.graph import Program
from xlamin.program.parse import load_module, parse
from xlamin.program.size import fingerprint, op_count
from xlamin.program.text import to_stablehlo
from xlamin.program.values import ValueStore
from xlamin.search.checkpoint import Checkpoints
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Holds
from xlamin.worker.process import Child

ROUNDS = 3
LEAST_SECONDS = 300.0  # xlamin can finish in 20 s, in which Shrink Ray made a single trial
LEAST_TRIALS = 10  # a run with fewer has hardly begun, and is no comparison
_CLIENT = """#!{python} -IS
import socket, sys
with socket.socket(socket.AF_UNIX) as server:
    server.connect({address!r})
    server.sendall(open(sys.argv[1], "rb").read())
    server.shutdown(socket.SHUT_WR)
    sys.exit(server.recv(1) != b"1")
"""


def _median_only(ratios: list[float], error: float) -> Estimate:
    ratio = within_process(ratios, error).ratio
    return Estimate(ratio, ratio, ratio)


class FixedRounds(Run):
    def plan(self, effort: Effort) -> Plan:
        return Plan(_median_only, 0.5, ROUNDS, ROUNDS, 0)


@dataclass
class Peer:
    bench: Bench
    criterion: FixedRounds
    best: Program
    trials: int = 0
    progress: list[tuple[float, int]] = field(default_factory=list)
    known: dict[str, bool] = field(default_factory=dict)

    def interesting(self, program: Program) -> bool:
        key, comparison = fingerprint(program), Eager().apply(program)
        if comparison and key not in self.known:
            self.trials += 1
            self.known[key] = isinstance(
                self.criterion.check(self.bench, self.bench.lift(comparison), Effort.QUICK), Holds
            )
        if self.known.get(key) and op_count(program) <= op_count(self.best):
            self.best = program
            self.progress.append((self.bench.budget.spent, op_count(program)))
        return self.known.get(key, False)


def ddmin(peer: Peer) -> None:
    """Zeller and Hildebrandt's algorithm: subsets, then complements, then twice as many parts."""
    probe, parts = Probe(peer.bench, peer.best), 2
    while parts <= len(ops := peer.best.ops):
        chunks = [set(ops[len(ops) * k // parts : len(ops) * (k + 1) // parts]) for k in range(parts)]
        if any(peer.interesting(keep_ops(peer.best, chunk, probe.seeded)) for chunk in chunks):
            parts = 2
        elif any(peer.interesting(keep_ops(peer.best, set(ops) - chunk, probe.seeded)) for chunk in chunks):
            parts = max(2, min(parts - 1, len(peer.best.ops)))
        else:
            parts = min(2 * parts, len(ops)) if parts < len(ops) else parts + 1


def shrinkray(peer: Peer) -> None:
    """Its test is a thin client of this process, so that no trial pays for starting Python and JAX."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX) as server,
        tempfile.TemporaryFile() as log,
    ):
        module, test, address = Path(folder, "module.mlir"), Path(folder, "test"), f"{folder}/socket"
        module.write_text(to_stablehlo(peer.best, peer.bench.store, locations=True))
        test.write_text(_CLIENT.format(python=sys.executable, address=address))
        test.chmod(0o755)
        server.bind(address)
        server.listen()
        server.settimeout(1)
        options = [
            "--no-llm",
            "--no-history",
            "--assume-deterministic",
            "--ui=basic",
            "--parallelism=1",
            "--timeout=60",
            "--input-type=arg",
            "--formatter=none",
        ]
        with Child(
            [shutil.which("shrinkray") or "shrinkray", *options, str(test), str(module)], log, folder=Path(folder)
        ) as child:
            while child.wait(0) is None:
                peer.bench.budget.check()
                with suppress(TimeoutError, BrokenPipeError), server.accept()[0] as client:
                    text, holds = client.makefile("rb").read().decode(errors="replace"), False
                    with suppress(XlaminError):
                        holds = peer.interesting(parse(load_module(text), peer.bench.store))
                    client.sendall(b"1" if holds else b"0")
        if peer.trials < 2:
            log.seek(0)
            raise RuntimeError(f"Shrink Ray did not run:\n{log.read().decode()[-2000:]}")


def run_peer(name: str, bundle: Path, seconds: float) -> dict[str, object]:
    """Starts from the fault that xlamin's triage stored in the bundle. The ratio is from fresh processes."""
    fault, store = Checkpoints(bundle / ".work").fault(), ValueStore((bundle / ".work" / "values").resolve())
    with Bench(fault.setup, store, Budget(seconds)) as bench:
        peer = Peer(
            bench, FixedRounds().keeping(fault.seen), fault.original, progress=[(0.0, op_count(fault.original))]
        )
        with bench.budget.at_most(seconds):
            {"ddmin": ddmin, "shrinkray": shrinkray}[name](peer)
        spent = bench.budget.spent
    with Bench(fault.setup, store, Budget(300)) as bench:
        ratio = Run().observe(bench, bench.lift(Eager().apply(peer.best)), Effort.FINAL).ratio
    return {
        "ops": op_count(peer.best),
        "ratio": ratio,
        "trials": peer.trials,
        "seconds": spent,
        "progress": peer.progress,
    }
