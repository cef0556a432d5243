"""Reduces each case, judges its bundle, and prints a table.

python benchmarks/run.py [--no-peers] [--out DIR] [CASE ...]
"""

import argparse
import json
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from cases import CASES, Case
from commands import judge, measured, reduce_command
from peers import LEAST_SECONDS, LEAST_TRIALS, run_peer

PEERS = ("ddmin", "shrinkray")


def run_case(case: Case, bundle: Path, with_peers: bool) -> dict:
    shutil.rmtree(bundle, ignore_errors=True)
    usage = measured(reduce_command(case.path, bundle, *case.options), bundle.with_suffix(".log"))
    if usage.status:
        return {"passed": False, "verdict": f"exit status {usage.status}", **usage._asdict()}
    passed, verdict = judge(bundle, case)
    result = {
        "passed": passed,
        "verdict": verdict,
        "report": json.loads((bundle / "report.json").read_text()),
        **usage._asdict(),
    }
    return result | {name: run_peer(name, bundle, limit(result)) for name in PEERS if with_peers and case.with_peers}


def limit(result: dict) -> float:
    """Returns a peer's seconds: no fewer than xlamin took after triage, its confirmation and dumps included."""
    return max(LEAST_SECONDS, result["report"]["seconds"] - result["report"]["progress"][0][0])


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def times(ratio: float | None) -> str:
    return f"{ratio:.1f}x" if ratio else "-"


def tables(results: dict[str, dict]) -> str:
    lines = [
        row("case", "symptom, baseline", "ops", "ratio", "trials", "seconds", "peak GB", "the judge"),
        row(*["---"] * 8),
    ]
    against = [row("case", "limit", "reducer", "ops", "ratio", "trials", "seconds to that size"), row(*["---"] * 7)]
    left_out: list[str] = []
    for name, result in results.items():
        if not (report := result.get("report")):
            lines.append(row(name, *"-" * 4, f"{result['seconds']:.0f}", "-", result["verdict"]))
            continue
        ops, ratio = report["ops"], report["ratio"]
        figures = (
            f"{ops['original']:,} → {ops['reduced']}",
            f"{times(ratio['original'])} → {times(ratio['reduced'])}" if ratio["reduced"] else "-",
        )
        usage = f"{result['seconds']:.0f}", f"{result['peak_bytes'] / 1e9:.1f}"
        verdict = ("passes: " if result["passed"] else "FAILS: ") + result["verdict"].partition(", ")[2]
        lines.append(
            row(name, f"{report['symptom']}, {report['baseline']}", *figures, report["trials"], *usage, verdict)
        )
        for reducer, run in curves(result).items():
            reached = min(seconds for seconds, size in run["progress"] if size == run["progress"][-1][1])
            against.append(
                row(
                    name,
                    f"{limit(result):.0f} s",
                    reducer,
                    run["ops"],
                    times(run["ratio"]),
                    run["trials"],
                    f"{reached:.0f}",
                )
            )
        left_out += (
            f"{peer} is left out on {name}: {result[peer]['trials']} trials in {limit(result):.0f} s are no comparison."
            for peer in PEERS
            if peer in result and peer not in curves(result)
        )
    return "\n".join([*lines, "", *(against if len(against) > 2 else []), "", *left_out]).rstrip()


def curves(result: dict) -> dict[str, dict]:
    """Returns xlamin's run and those of the peers that got going, if any did. Every clock starts with the search."""
    peers = {name: result[name] for name in PEERS if name in result and has_got_going(result[name], limit(result))}
    if not peers:
        return {}
    report = result["report"]
    progress = [(seconds - report["progress"][0][0], ops) for seconds, ops in report["progress"]]
    own = {
        "ops": report["ops"]["reduced"],
        "ratio": report["ratio"]["reduced"],
        "trials": report["trials"],
        "progress": progress,
    }
    return {"xlamin": own} | peers


def has_got_going(run: dict, seconds: float) -> bool:
    """Returns whether a peer made enough trials to be judged, or else finished with fewer."""
    return run["trials"] >= LEAST_TRIALS or (run["trials"] > 1 and run["seconds"] < seconds)


def plot(results: dict[str, dict], path: Path) -> None:
    import matplotlib.pyplot as plt

    compared = {name: curves(result) for name, result in results.items() if curves(result)}
    figure, axes = plt.subplots(1, len(compared), figsize=(3.6 * len(compared), 3), squeeze=False, layout="constrained")
    for panel, (name, runs) in zip(axes[0], compared.items()):
        for reducer, run in runs.items():
            points = [*run["progress"], (limit(results[name]), run["progress"][-1][1])]
            panel.step(*zip(*points), where="post", label=reducer)
        panel.set(title=name, xlabel="seconds of search", ylabel="ops", yscale="log")
    axes[0][-1].legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", default=[n for n, case in CASES.items() if version("jax").startswith(case.jax)]
    )
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    results = {}
    for name in args.cases:
        results[name] = run_case(CASES[name], args.out / name, not args.no_peers)
        print(f"{name}: {results[name]['seconds']:.0f} s, {results[name]['verdict']}", file=sys.stderr, flush=True)
        (args.out / f"{name}.json").write_text(json.dumps(results[name]))
    print(tables(results))
    if any(map(curves, results.values())):
        plot(results, args.out / "ops-against-time.png")
    return 0 if all(result["passed"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
