module @jit_augment attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<16x1xf32>, %arg1: tensor<16x1x128x128x3xi32>, %arg2: tensor<16x128x128x3xi32>, %arg3: tensor<16x1x128x128x3xi32>) -> (tensor<16x128x128x3xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.broadcast_in_dim %arg2, dims = [0, 2, 3, 4] : (tensor<16x128x128x3xi32>) -> tensor<16x1x128x128x3xi32>
    %1 = stablehlo.broadcast_in_dim %arg2, dims = [0, 2, 3, 4] : (tensor<16x128x128x3xi32>) -> tensor<16x1x128x128x3xi32>
    %2 = stablehlo.broadcast_in_dim %arg2, dims = [0, 2, 3, 4] : (tensor<16x128x128x3xi32>) -> tensor<16x1x128x128x3xi32>
    %3 = stablehlo.broadcast_in_dim %arg2, dims = [0, 2, 3, 4] : (tensor<16x128x128x3xi32>) -> tensor<16x1x128x128x3xi32>
    %4 = stablehlo.concatenate %arg1, %arg1, %arg3, %arg1, %0, %1, %2, %3, dim = 1 : (tensor<16x1x128x128x3xi32>, tensor<16x1x128x128x3xi32>, tensor<16x1x128x128x3xi32>, tensor<16x1x128x128x3xi32>, tensor<16x1x128x128x3xi32>, tensor<16x1x128x128x3xi32>, tensor<16x1x128x128x3xi32>, tensor<16x1x128x128x3xi32>) -> tensor<16x8x128x128x3xi32>
    %5 = stablehlo.broadcast_in_dim %4, dims = [0, 1, 2, 3, 4] : (tensor<16x8x128x128x3xi32>) -> tensor<16x8x128x128x3x1xi32>
    %6 = "stablehlo.gather"(%arg0, %5) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 5>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<16x1xf32>, tensor<16x8x128x128x3x1xi32>) -> tensor<16x8x128x128x3xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %7 = stablehlo.reduce(%6 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<16x8x128x128x3xf32>, tensor<f32>) -> tensor<16x128x128x3xf32>
    return %7 : tensor<16x128x128x3xf32>
  }
}
