module @jit_regimes attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<16x16xf32>, %arg1: tensor<10000x16xf32>, %arg2: tensor<16xf32>, %arg3: tensor<10000xi32>) -> (tensor<f32> {jax.result_info = "result[0]"}, tensor<10000x16xf32> {jax.result_info = "result[1]"}, tensor<10000x16xf32> {jax.result_info = "result[2]"}) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<10000x16xf32>
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<f32>) -> tensor<10000x16xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %2:8 = stablehlo.while(%iterArg = %arg3, %iterArg_2 = %arg1, %iterArg_3 = %arg0, %iterArg_4 = %c, %iterArg_5 = %cst, %iterArg_6 = %arg2, %iterArg_7 = %0, %iterArg_8 = %1) : tensor<10000xi32>, tensor<10000x16xf32>, tensor<16x16xf32>, tensor<i32>, tensor<f32>, tensor<16xf32>, tensor<10000x16xf32>, tensor<10000x16xf32>
    cond {
      %c_9 = stablehlo.constant dense<10000> : tensor<i32>
      %3 = stablehlo.compare LT, %iterArg_4, %c_9, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %3 : tensor<i1>
    } do {
      %3 = func.call @dynamic_index_in_dim(%iterArg, %iterArg_4) : (tensor<10000xi32>, tensor<i32>) -> tensor<i32>
      %c_9 = stablehlo.constant dense<0> : tensor<i32>
      %4 = stablehlo.compare LT, %3, %c_9, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %c_10 = stablehlo.constant dense<10000> : tensor<i32>
      %5 = stablehlo.add %3, %c_10 : tensor<i32>
      %6 = stablehlo.select %4, %5, %3 : tensor<i1>, tensor<i32>
      %c_11 = stablehlo.constant dense<0> : tensor<i32>
      %7 = stablehlo.dynamic_slice %iterArg_2, %6, %c_11, sizes = [1, 16] : (tensor<10000x16xf32>, tensor<i32>, tensor<i32>) -> tensor<1x16xf32>
      %8 = stablehlo.reshape %7 : (tensor<1x16xf32>) -> tensor<16xf32>
      %cst_12 = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %9 = stablehlo.reduce(%8 init: %cst_12) applies stablehlo.maximum across dimensions = [0] : (tensor<16xf32>, tensor<f32>) -> tensor<f32>
      %10 = stablehlo.broadcast_in_dim %9, dims = [] : (tensor<f32>) -> tensor<16xf32>
      %11 = stablehlo.subtract %8, %10 : tensor<16xf32>
      %12 = stablehlo.multiply %iterArg_6, %11 : tensor<16xf32>
      %cst_13 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %13 = stablehlo.reduce(%12 init: %cst_13) applies stablehlo.add across dimensions = [0] : (tensor<16xf32>, tensor<f32>) -> tensor<f32>
      %14 = stablehlo.broadcast_in_dim %13, dims = [] : (tensor<f32>) -> tensor<16xf32>
      %15 = stablehlo.divide %12, %14 : tensor<16xf32>
      %16 = stablehlo.dot_general %iterArg_3, %15, contracting_dims = [1] x [0], precision = [HIGHEST, HIGHEST] : (tensor<16x16xf32>, tensor<16xf32>) -> tensor<16xf32>
      %17 = stablehlo.log %13 : tensor<f32>
      %18 = func.call @dynamic_update_index_in_dim(%iterArg_7, %15, %iterArg_4) : (tensor<10000x16xf32>, tensor<16xf32>, tensor<i32>) -> tensor<10000x16xf32>
      %19 = func.call @dynamic_update_index_in_dim(%iterArg_8, %iterArg_6, %iterArg_4) : (tensor<10000x16xf32>, tensor<16xf32>, tensor<i32>) -> tensor<10000x16xf32>
      %c_14 = stablehlo.constant dense<1> : tensor<i32>
      %20 = stablehlo.add %iterArg_4, %c_14 : tensor<i32>
      stablehlo.return %iterArg, %iterArg_2, %iterArg_3, %20, %17, %16, %18, %19 : tensor<10000xi32>, tensor<10000x16xf32>, tensor<16x16xf32>, tensor<i32>, tensor<f32>, tensor<16xf32>, tensor<10000x16xf32>, tensor<10000x16xf32>
    }
    return %2#4, %2#6, %2#7 : tensor<f32>, tensor<10000x16xf32>, tensor<10000x16xf32>
  }
  func.func private @dynamic_index_in_dim(%arg0: tensor<10000xi32>, %arg1: tensor<i32>) -> tensor<i32> {
    %0 = stablehlo.dynamic_slice %arg0, %arg1, sizes = [1] : (tensor<10000xi32>, tensor<i32>) -> tensor<1xi32>
    %1 = stablehlo.reshape %0 : (tensor<1xi32>) -> tensor<i32>
    return %1 : tensor<i32>
  }
  func.func private @dynamic_update_index_in_dim(%arg0: tensor<10000x16xf32>, %arg1: tensor<16xf32>, %arg2: tensor<i32>) -> tensor<10000x16xf32> {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<16xf32>) -> tensor<1x16xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2, %c : (tensor<10000x16xf32>, tensor<1x16xf32>, tensor<i32>, tensor<i32>) -> tensor<10000x16xf32>
    return %1 : tensor<10000x16xf32>
  }
}
