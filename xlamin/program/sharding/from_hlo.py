"""Rebuilds the shard_maps of a module that came from HLO, which has no such op.

JAX spells one there as a call between two custom calls, and Shardy's attributes as strings.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from xlamin.compat import ir
from xlamin.program.graph import SHARD_MAP, Block, Op, Value, reads

FRONTEND = "mhlo.frontend_attributes"
_ENTRY, _EXIT = '"xla.sdy.GlobalToLocalShape"', '"xla.sdy.LocalToGlobalShape"'
_NO_SHARDINGS = "#sdy.sharding_per_value<[]>"


def shardy_attribute(frontend: str, name: str) -> str:
    """Returns the text of a Shardy attribute among these frontend attributes, or "". It needs an MLIR context."""
    attributes, key = ir.DictAttr(ir.Attribute.parse(frontend or "{}")), f"xla.sdy.{name}"
    return attributes[key].value if key in attributes else ""


def with_shard_maps(ops: Sequence[Op]) -> list[Op]:
    """Returns a block's ops with each shard_map as one op. The block's calls must be inlined already."""
    kept: list[Op] = []
    for op in ops:
        if op.attr("call_target_name") == _EXIT:
            kept = _closed_by(op, kept)
        else:
            kept.append(op)
    return kept


def _closed_by(last: Op, before: list[Op]) -> list[Op]:
    needed, body, entry = set[Value](last.operands), list[Op](), None
    for op in reversed(before):
        if needed.intersection(op.results) and op.attr("call_target_name") == _ENTRY:
            entry = op
        elif needed.intersection(op.results):
            needed.update(reads(op))
            body.append(op)
    local, outside = set[Value](), []
    inside = {*body, entry}
    for op in before:
        if op in inside or local.intersection(reads(op)):  # other readers of its values only print, or call back
            local.update(op.results)
        else:
            outside.append(op)
    region = Block(entry.results if entry else (), tuple(reversed(body)), last.operands)
    shard_map = replace(last, name=SHARD_MAP, operands=entry.operands if entry else (), regions=(region,), attrs=())
    shard_map = shard_map.with_attrs(
        in_shardings=shardy_attribute(entry.attr(FRONTEND), "in_shardings") if entry else _NO_SHARDINGS,
        out_shardings=shardy_attribute(last.attr(FRONTEND), "out_shardings"),
        manual_axes=shardy_attribute(last.attr(FRONTEND), "manual_axes"),
    )
    return [*outside, shard_map]
