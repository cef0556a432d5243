"""Puts what triage found into lines of plain text, and into JSON. A line that ends in a colon is a heading."""

from collections.abc import Iterator

from xlamin import policy
from xlamin.capture.recording import Account
from xlamin.measure.buffers import Buffer
from xlamin.measure.profile import Kernel
from xlamin.report import leads, no_finding, words
from xlamin.report.invocation import Invocation
from xlamin.symptoms import COSTS
from xlamin.triage.findings import Finding, Row, Triage

COLUMNS = ("function", "calls", "compilations", "trace", "compile", "run", "jit's cost over the baseline's")
_MOST_DETAILED = 3  # functions without a finding, so that a healthy script fits a screen
_MOST_RATIOS = 3


def cells(row: Row) -> tuple[str, ...]:
    found = [(ratio, name, symptom) for symptom, ratios in row.ratios.items() for name, ratio in ratios.items()]
    highest = {(name.partition(":")[0], symptom): ratio for ratio, name, symptom in sorted(found)}
    ranked = sorted(highest.items(), key=lambda each: -each[1])[:_MOST_RATIOS]
    ratios = ", ".join(f"{name} {ratio:.2f}x ({symptom})" for (name, symptom), ratio in ranked)
    seconds = row.trace_seconds, row.compile_seconds, row.run_seconds
    times = (words.duration(each) if each else "-" for each in seconds)
    return row.function, str(row.calls or "-"), str(row.compilations or "-"), *times, ratios or "-"


def table_as_lines(triage: Triage) -> Iterator[str]:
    for row in triage.rows:
        name, *values = cells(row)
        yield f"{name}: " + "; ".join(f"{column} {value}" for column, value in zip(COLUMNS[1:], values) if value != "-")


def lines(triage: Triage, invocation: Invocation | None = None, *, with_ruled_out: bool = False) -> Iterator[str]:
    """Yields the leads, then the findings, and then what to try next."""
    rows = _detailed(triage)
    for row in rows:
        yield from leads.of_function(row, triage.peak)
        if with_ruled_out and row.ruled_out:
            yield f"Ruled out for {row.function}:"
            yield from (f"  {line}" for line in dict.fromkeys(row.ruled_out))
    yield from triage.notes
    if triage.missed:
        yield "Not examined:" if triage.findings else "Could not tell. Nothing was found, but not all was examined:"
        yield from (f"  {line}" for line in dict.fromkeys(triage.missed))
    for finding in by_saving(triage):
        yield from of_finding(finding, invocation, triage.account)
    timed = [row for row in rows if row.run_seconds]
    has_no_finding = not triage.findings and not triage.missed
    if has_no_finding:
        yield "No fault was found."
    explained = {each.function for each in triage.findings if each.kind not in ("unrolled", "recompile")}
    if timed and timed[0].function not in explained and (has_no_finding or _is_much_of_the_run(timed[0], triage)):
        yield from no_finding.of_function(timed[0], invocation)
    if has_no_finding and invocation and not invocation.baseline and timed:
        yield "If it was faster before an upgrade, compare it with the release before. This downloads that release."
        yield f"  Next: {invocation.command('check', baseline='version:previous')}"


def _is_much_of_the_run(row: Row, triage: Triage) -> bool:
    seconds = (row.run_seconds or 0) * (row.calls or 0)
    return triage.account is not None and seconds > policy.HOT_SHARE * triage.account.total


def by_saving(triage: Triage) -> list[Finding]:
    """Returns the grave findings first, and then the others by what each would save in this run."""
    return sorted(triage.findings, key=lambda each: (each.rank()[0], -each.seconds_lost))


def _detailed(triage: Triage) -> list[Row]:
    at_fault = {finding.function for finding in triage.findings}
    ranked = sorted(triage.rows, key=lambda row: -(row.run_seconds or 0) * (row.calls or 1) - row.compile_seconds)
    return [row for place, row in enumerate(ranked) if place < _MOST_DETAILED or row.function in at_fault]


def of_finding(finding: Finding, invocation: Invocation | None, account: Account | None = None) -> Iterator[str]:
    yield f"[{finding.kind}] {finding.claim}"
    if finding.source and finding.source.text:
        yield f"    {finding.source.text}"
    if account and (saved := min(finding.seconds_lost, account.total)) > 0:
        share = f"{100 * saved / account.total:.0f}%" if 100 * saved >= account.total else "under 1%"
        most = "" if finding.measured or finding.count or finding.is_saving_measured else "up to "
        who = "each later run " if finding.kind == "cache" else ""
        yield f"  Mending it would save {who}{most}{words.duration(saved)}, which is {share} of this run."
    if finding.fix:
        yield f"  This is not XLA's fault. {finding.fix}"
    if invocation and invocation.has_source:
        yield from _toward_a_patch(finding, invocation)
    if invocation and finding.fault:
        yield f"  Next: {_reduce_command(finding, invocation)}"


def _toward_a_patch(finding: Finding, invocation: Invocation) -> Iterator[str]:
    command = invocation.command("fix", function=finding.function, unsafe_fixes=finding.patchable == "unsafe")
    if finding.patchable == "safe":
        yield f"  For a patch: {command}"
    elif finding.patchable == "unsafe":
        yield f"  To try an edit that assumes something of your other data and code: {command}"
    elif finding.fault:
        yield f"  No edit is known yet. To search for one: {command}"


def _reduce_command(finding: Finding, invocation: Invocation) -> str:
    cause = str(finding.source.line) if finding.is_lesser and finding.source else None
    return invocation.command(
        "reduce", function=finding.function, symptom=finding.kind, baseline=invocation.baseline, cause=cause
    )


def as_data(triage: Triage, invocation: Invocation) -> dict[str, object]:
    return {
        "findings": [_finding_data(each, invocation) for each in by_saving(triage)],
        "time": triage.account and triage.account.seconds,
        "functions": list(map(_function_data, triage.rows)),
        "notes": triage.notes + triage.missed,
        "complete": triage.complete,
    }


def _finding_data(finding: Finding, invocation: Invocation) -> dict[str, object]:
    return {
        "kind": finding.kind,
        "function": finding.function,
        "summary": finding.summary,
        "seconds_lost": finding.seconds_lost,
        "file": finding.source and finding.source.file,
        "line": finding.source and finding.source.line,
        "baseline": finding.baseline and finding.baseline.spec,
        "ratio": finding.ratio,
        "command": _reduce_command(finding, invocation) if finding.fault else None,
        "count": finding.count,
        "cause": finding.cause,
        "fix": finding.fix,
        "patch": finding.patchable,
    }


def _function_data(row: Row) -> dict[str, object]:
    fields = "function", "calls", "compilations", "trace_seconds", "compile_seconds", "run_seconds"
    ratios = {kind.ratios_key: row.ratios.get(name, {}) for name, kind in COSTS.items()}
    buffers = [{"type": each.type, "bytes": each.bytes} | _place(each) for each in row.buffers]
    kernels = [{"name": each.name, "share": each.share} | _place(each) for each in row.kernels]
    return {name: getattr(row, name) for name in fields} | ratios | {"kernels": kernels, "buffers": buffers}


def _place(each: Kernel | Buffer) -> dict[str, object]:
    source = each.sources[0] if each.sources else None
    return {"file": source and source.file, "line": source and source.line}
