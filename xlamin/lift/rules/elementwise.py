"""Writes the ops that work element by element."""

from functools import partial

from xlamin.lift import code
from xlamin.lift.writer import Rule, Writer
from xlamin.program.graph import Literal, Op

_FUNCTIONS = {
    **{f"stablehlo.{name}": f"jnp.{name}" for name in ("abs", "ceil", "floor", "log", "sqrt", "tan", "tanh")},
    **{f"stablehlo.{name}": f"lax.{name}" for name in ("atan2", "cbrt", "complex", "is_finite", "logistic", "rsqrt")},
    **{f"stablehlo.{name}": f"lax.{name}" for name in ("shift_left", "shift_right_arithmetic", "shift_right_logical")},
    **{f"stablehlo.{name}": f"jnp.{name}" for name in ("real", "imag")},
    **{f"stablehlo.{name}": f"lax.{name}" for name in ("exp2", "fma", "log2")},
    **{f"chlo.{name}": f"lax.{name}" for name in ("acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "sinh")},
    **{f"chlo.{name}": f"lax.{name}" for name in ("bessel_i1e", "digamma", "erf", "erf_inv", "erfc", "lgamma")},
    **{f"chlo.{name}": f"lax.{name}" for name in ("polygamma", "tan", "zeta", "mulhi")},
    "chlo.next_after": "lax.nextafter",
    "chlo.square": "jnp.square",
    "stablehlo.cosine": "jnp.cos",
    "stablehlo.count_leading_zeros": "lax.clz",
    "stablehlo.exponential": "jnp.exp",
    "stablehlo.exponential_minus_one": "jnp.expm1",
    "stablehlo.log_plus_one": "jnp.log1p",
    "stablehlo.not": "lax.bitwise_not",
    "stablehlo.popcnt": "lax.population_count",
    "stablehlo.power": "lax.pow",
    "stablehlo.remainder": "lax.rem",
    "stablehlo.round_nearest_afz": "lax.round",
    "stablehlo.round_nearest_even": "jnp.rint",
    "stablehlo.sign": "lax.sign",
    "stablehlo.sine": "jnp.sin",
}
# By op: its usual spelling, and the function to call where that spelling would mean something else.
_OPERATORS = {
    "add": ("{} + {}", "jnp.add"),
    "subtract": ("{} - {}", "lax.sub"),
    "multiply": ("{} * {}", "jnp.multiply"),
    "divide": ("{} / {}", "lax.div"),
    "negate": ("-{}", "lax.neg"),
    "and": ("{} & {}", "lax.bitwise_and"),
    "or": ("{} | {}", "lax.bitwise_or"),
    "xor": ("{} ^ {}", "lax.bitwise_xor"),
    "maximum": ("jnp.maximum({}, {})", "lax.max"),
    "minimum": ("jnp.minimum({}, {})", "lax.min"),
}
_COMPARISONS = {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_USUAL_ORDERS = {"bool": "UNSIGNED", "uint": "UNSIGNED", "int": "SIGNED", "float": "FLOAT", "complex": "FLOAT"}


def _function(name: str, op: Op, w: Writer) -> str | None:
    if op.kind == "power" and op.type.kind in ("int", "uint"):
        return None
    return code.call(name, *w.refs(w.unbroadcast(op.operands, scalars_only=True)))


def _operator(spelling: str, function: str, op: Op, w: Writer) -> str | None:
    operands = w.unbroadcast(op.operands)
    floors = op.kind == "divide" and op.type.kind in ("int", "uint")
    if floors or all(isinstance(value, Literal) for value in operands):
        return _function(function, op, w)
    if op.kind == "multiply" and operands[0] == operands[1] and op.type.kind == "float":
        return f"{w.ref(operands[0])} ** 2"
    return spelling.format(*map(w.weak, operands))


def _compare(op: Op, w: Writer) -> str | None:
    direction = op.enum("comparison_direction")
    if op.enum("compare_type") not in ("", "NOTYPE", _USUAL_ORDERS[op.operands[0].type.kind]):
        return None
    return _operator(f"{{}} {_COMPARISONS[direction]} {{}}", f"lax.{direction.lower()}", op, w)


def _select(op: Op, w: Writer) -> str:
    if op.operands[0].type.shape != op.type.shape:
        return code.call("lax.select", *w.refs(op.operands))
    return code.call("jnp.where", *w.refs(w.unbroadcast(op.operands)))


def _clamp(op: Op, w: Writer) -> str:
    low, high, _ = w.unbroadcast([op.operands[0], op.operands[2], op.operands[1]], scalars_only=True)
    return code.call("lax.clamp", w.ref(low), w.ref(op.operands[1]), w.ref(high))


def _convert(op: Op, w: Writer) -> str:
    x, dtype = w.ref(op.operands[0]), code.dtype(op.type.dtype)
    plain = op.type.shape and op.operands[0].type.kind != "complex"
    return f"{x}.astype({dtype})" if plain else code.call("lax.convert_element_type", x, dtype)


def _bitcast(op: Op, w: Writer) -> str | None:
    if {op.type.kind, op.operands[0].type.kind} & {"bool", "complex"}:
        return None
    return code.call("lax.bitcast_convert_type", w.ref(op.operands[0]), code.dtype(op.type.dtype))


def _reduce_precision(op: Op, w: Writer) -> str:
    bits = op.integer("exponent_bits"), op.integer("mantissa_bits")
    return code.call("lax.reduce_precision", w.ref(op.operands[0]), *bits)


ATTRIBUTES = "comparison_direction compare_type exponent_bits mantissa_bits"
RULES: dict[str, Rule] = {
    **{name: partial(_function, function) for name, function in _FUNCTIONS.items()},
    **{f"stablehlo.{name}": partial(_operator, *spellings) for name, spellings in _OPERATORS.items()},
    "stablehlo.bitcast_convert": _bitcast,
    "stablehlo.clamp": _clamp,
    "stablehlo.compare": _compare,
    "stablehlo.convert": _convert,
    "stablehlo.reduce_precision": _reduce_precision,
    "stablehlo.select": _select,
}
