module @jit_associations attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<25000x20x5xi1>, %arg1: tensor<25000x6xi1>) -> (tensor<20x5x6xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [0, 3] : (tensor<25000x6xi1>) -> tensor<25000x20x5x6xi1>
    %1 = stablehlo.broadcast_in_dim %arg0, dims = [0, 1, 2] : (tensor<25000x20x5xi1>) -> tensor<25000x20x5x6xi1>
    %2 = stablehlo.and %1, %0 : tensor<25000x20x5x6xi1>
    %3 = stablehlo.convert %2 : (tensor<25000x20x5x6xi1>) -> tensor<25000x20x5x6xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %4 = stablehlo.reduce(%3 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<25000x20x5x6xf32>, tensor<f32>) -> tensor<20x5x6xf32>
    return %4 : tensor<20x5x6xf32>
  }
}
