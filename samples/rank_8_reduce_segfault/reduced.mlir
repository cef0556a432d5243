module @jit_posterior_marginals attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1x1x3x2x2x9x9x9xf32>, %arg1: tensor<1x1x3x1x1x1x1x1xf32>) -> (tensor<1x1x2x2x9x9x9xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [0, 1, 2, 3, 4, 5, 6, 7] : (tensor<1x1x3x1x1x1x1x1xf32>) -> tensor<1x1x3x2x2x9x9x9xf32>
    %1 = stablehlo.multiply %0, %arg0 : tensor<1x1x3x2x2x9x9x9xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %2 = stablehlo.reduce(%1 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<1x1x3x2x2x9x9x9xf32>, tensor<f32>) -> tensor<1x1x2x2x9x9x9xf32>
    return %2 : tensor<1x1x2x2x9x9x9xf32>
  }
}
