"""Converts the JSON of format 1. It had one kind of observation for every symptom, and knew no cures."""

import re
from typing import Any

Data = dict[str, Any]


def upgraded(data: Data) -> Data:
    """Returns the JSON of a report, a sample, a fault or a checkpoint in the current format.

    Programs and recordings have only gained optional fields, so they are returned as they are.
    """
    if "report" in data:
        return data | {"report": upgraded(data["report"])}
    if "reduced" in data:
        reduced = _seen(data["reduced"], "final" if data["confirmed"] else "quick")
        facts = {"same_fault": None, "is_part": not data["original"]["holds"], "why": data["reduced"].get("why", "")}
        return data | facts | {"original": _seen(data["original"]), "reduced": reduced}
    if "whole" in data:
        return data | {"seen": _seen(data["evidence"]), "whole": _seen(data["whole"]), "evidence": []}
    if "steps" in data:
        steps = [step | {"seen": _seen(step["evidence"])} for step in data["steps"]]
        return data | {"steps": steps, "marks": {}}  # its list of tried programs held doubts too, and so is dropped
    return data


def _seen(evidence: Data, effort: str = "quick") -> Data:
    """Converts an observation to one that has the fields of every symptom. Each symptom then reads only its own."""
    figures, why, holds = evidence.get("figures", {}), evidence.get("why", ""), evidence["holds"]
    page_faults = figures.get("slow_page_faults", 0.0), figures.get("fast_page_faults", 0.0)
    status = re.match(r"the test exits (\d+)", why)
    return {
        "samples": evidence.get("samples", []),
        "effort": effort,
        "differing": figures.get("differing", 0.0),
        "degenerate": figures.get("degenerate", 0.0),
        "page_faults": page_faults,
        "maps_afresh": "cold_ratio" in figures,
        "signature": why if holds else "",
        "hangs": why.startswith("a hang"),
        "processes": int(figures.get("processes", 3 if effort == "final" else 1)),
        "differs": holds,
        "wrong": int(figures.get("wrong", 0)),
        "total": int(figures.get("total", 0)),
        "slow_error": figures.get("slow_error", 0.0),
        "fast_error": figures.get("fast_error", 0.0),
        "has_reference": bool(figures.get("float64")),
        "status": int(status[1]) if status else None,
    }
