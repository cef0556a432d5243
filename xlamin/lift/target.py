"""Writes the inputs of a script that is compiled for a GPU that is not there."""

import math

from xlamin.lift import code
from xlamin.lift.rules.sharding import named_sharding
from xlamin.lift.writer import Module
from xlamin.program.graph import Input, Program
from xlamin.program.sharding.mesh import Sharding
from xlamin.program.sharding.ops import device_count, meshes


def shape_on_target(each: Input, program: Program, module: Module) -> str:
    """Returns the text of a `jax.ShapeDtypeStruct` that places the input on the target.

    Only the inputs name the GPUs, so the function can still be called on the CPU's arrays.
    """
    sharding = each.sharding
    if sharding is None and device_count(program) > 1:
        sharding = Sharding(max(meshes(program), key=math.prod), ())
    place = named_sharding(sharding, module, is_input=True) if sharding else "ON_GPU"
    return code.call("jax.ShapeDtypeStruct", each.var.type.shape, code.dtype(each.var.type.dtype), sharding=place)
