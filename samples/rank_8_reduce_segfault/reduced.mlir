module @jit_posterior_marginals attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1x3x2x2x9x9x9xf32>, %arg1: tensor<1x3xf32>) -> (tensor<1x2x2x9x9x9xf32> {jax.result_info = "result"}) {
    %0 = call @mul(%arg1, %arg0) : (tensor<1x3xf32>, tensor<1x3x2x2x9x9x9xf32>) -> tensor<1x3x2x2x9x9x9xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<1x3x2x2x9x9x9xf32>, tensor<f32>) -> tensor<1x2x2x9x9x9xf32>
    return %1 : tensor<1x2x2x9x9x9xf32>
  }
  func.func private @mul(%arg0: tensor<1x3xf32>, %arg1: tensor<1x3x2x2x9x9x9xf32>) -> tensor<1x3x2x2x9x9x9xf32> {
    %0 = stablehlo.broadcast_in_dim %arg0, dims = [0, 1] : (tensor<1x3xf32>) -> tensor<1x3x2x2x9x9x9xf32>
    %1 = stablehlo.multiply %0, %arg1 : tensor<1x3x2x2x9x9x9xf32>
    return %1 : tensor<1x3x2x2x9x9x9xf32>
  }
}
