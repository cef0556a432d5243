module @jit_route attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2xf32>, %arg1: tensor<f32>, %arg2: tensor<2xf32>) -> (tensor<2xf32> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<6.000000e-02> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<2xf32>
    %1 = stablehlo.divide %arg2, %0 : tensor<2xf32>
    %2 = call @reduce_max(%1, %arg1) : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<f32>) -> tensor<2xf32>
    %4 = stablehlo.subtract %1, %3 : tensor<2xf32>
    %5 = stablehlo.exponential %4 : tensor<2xf32>
    %6 = stablehlo.multiply %5, %arg0 : tensor<2xf32>
    return %6 : tensor<2xf32>
  }
  func.func private @reduce_max(%arg0: tensor<2xf32>, %arg1: tensor<f32>) -> tensor<f32> {
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
    %1 = stablehlo.add %arg1, %0 : tensor<f32>
    return %1 : tensor<f32>
  }
}
