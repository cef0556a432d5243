"""The smallest program found that passes the reporter's own test.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

jax.config.update("jax_platforms", "cpu")


def make_inputs():
    rng = np.random.default_rng(0)
    return (jnp.asarray(rng.uniform(0, 1, (1,)), jnp.float32),)


def stablehlo(text, *results):
    """A function that lowers to this module, for an op that jax.lax cannot spell."""

    def lower(ctx, *operands):
        module = mlir.ir.Module.parse(text)
        types = mlir.ir.SymbolTable(module.operation)["main"].type.results
        name = mlir.merge_mlir_modules(ctx.module_context.module, "embedded", module, ctx.module_context.symbol_table)
        callee = {"callee": mlir.ir.FlatSymbolRefAttr.get(name)}
        return list(mlir.ir.Operation.create("func.call", types, list(operands), callee).results)

    primitive = Primitive("embedded")
    primitive.multiple_results = True
    primitive.def_abstract_eval(lambda *_: [jax.core.ShapedArray(shape, np.dtype(dtype)) for shape, dtype in results])
    mlir.register_lowering(primitive, lower)
    jitted = jax.disable_jit(False)(jax.jit(primitive.bind))
    return jitted if len(results) > 1 else lambda *operands: jitted(*operands)[0]


sort_op = stablehlo(
    """
    module @jit_f {
      func.func public @main(%arg0: tensor<1xf32>) -> tensor<1xf32> {
        %0 = "stablehlo.sort"(%arg0) <{dimension = 0 : i64, is_stable = true}> ({
        ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
          %1 = stablehlo.compare LT, %arg1, %arg2 : (tensor<f32>, tensor<f32>) -> tensor<i1>
          stablehlo.return %1 : tensor<i1>
        }) : (tensor<1xf32>) -> tensor<1xf32>
        return %0 : tensor<1xf32>
      }
    }
    """,
    ((1,), jnp.float32),
)


def summarise(x):
    return sort_op(x)


slow = jax.jit(summarise)
fast = None


def main(inputs):
    print(slow.lower(*inputs).as_text())
    print("It ran, and gave", jax.tree.map(lambda x: (x.dtype.name, x.shape), jax.block_until_ready(slow(*inputs))))


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
