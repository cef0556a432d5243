module @jit_track attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<5000x16xf32>, %arg1: tensor<16xf32>, %arg2: tensor<16xf32>, %arg3: tensor<f32>, %arg4: tensor<16x16xf32>) -> (tensor<f32> {jax.result_info = "result[0]"}, tensor<5000x16xf32> {jax.result_info = "result[1]"}, tensor<16xf32> {jax.result_info = "result[2]"}) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<5000x16xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1:8 = stablehlo.while(%iterArg = %arg0, %iterArg_1 = %arg4, %iterArg_2 = %arg3, %iterArg_3 = %c, %iterArg_4 = %cst, %iterArg_5 = %arg1, %iterArg_6 = %arg2, %iterArg_7 = %0) : tensor<5000x16xf32>, tensor<16x16xf32>, tensor<f32>, tensor<i32>, tensor<f32>, tensor<16xf32>, tensor<16xf32>, tensor<5000x16xf32>
    cond {
      %c_8 = stablehlo.constant dense<5000> : tensor<i32>
      %2 = stablehlo.compare LT, %iterArg_3, %c_8, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %2 : tensor<i1>
    } do {
      %2 = func.call @dynamic_index_in_dim(%iterArg, %iterArg_3) : (tensor<5000x16xf32>, tensor<i32>) -> tensor<16xf32>
      %cst_8 = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %3 = stablehlo.reduce(%2 init: %cst_8) applies stablehlo.maximum across dimensions = [0] : (tensor<16xf32>, tensor<f32>) -> tensor<f32>
      %4 = stablehlo.broadcast_in_dim %3, dims = [] : (tensor<f32>) -> tensor<16xf32>
      %5 = stablehlo.subtract %2, %4 : tensor<16xf32>
      %cst_9 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %6 = stablehlo.reduce(%5 init: %cst_9) applies stablehlo.add across dimensions = [0] : (tensor<16xf32>, tensor<f32>) -> tensor<f32>
      %7 = stablehlo.broadcast_in_dim %6, dims = [] : (tensor<f32>) -> tensor<16xf32>
      %8 = stablehlo.divide %5, %7 : tensor<16xf32>
      %9 = stablehlo.dot_general %iterArg_1, %8, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<16x16xf32>, tensor<16xf32>) -> tensor<16xf32>
      %10 = stablehlo.add %iterArg_6, %8 : tensor<16xf32>
      %11 = func.call @dynamic_update_index_in_dim(%iterArg_7, %iterArg_5, %iterArg_3) : (tensor<5000x16xf32>, tensor<16xf32>, tensor<i32>) -> tensor<5000x16xf32>
      %c_10 = stablehlo.constant dense<1> : tensor<i32>
      %12 = stablehlo.add %iterArg_3, %c_10 : tensor<i32>
      stablehlo.return %iterArg, %iterArg_1, %iterArg_2, %12, %iterArg_2, %9, %10, %11 : tensor<5000x16xf32>, tensor<16x16xf32>, tensor<f32>, tensor<i32>, tensor<f32>, tensor<16xf32>, tensor<16xf32>, tensor<5000x16xf32>
    }
    return %1#4, %1#7, %1#6 : tensor<f32>, tensor<5000x16xf32>, tensor<16xf32>
  }
  func.func private @dynamic_index_in_dim(%arg0: tensor<5000x16xf32>, %arg1: tensor<i32>) -> tensor<16xf32> {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, sizes = [1, 16] : (tensor<5000x16xf32>, tensor<i32>, tensor<i32>) -> tensor<1x16xf32>
    %1 = stablehlo.reshape %0 : (tensor<1x16xf32>) -> tensor<16xf32>
    return %1 : tensor<16xf32>
  }
  func.func private @dynamic_update_index_in_dim(%arg0: tensor<5000x16xf32>, %arg1: tensor<16xf32>, %arg2: tensor<i32>) -> tensor<5000x16xf32> {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<16xf32>) -> tensor<1x16xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2, %c : (tensor<5000x16xf32>, tensor<1x16xf32>, tensor<i32>, tensor<i32>) -> tensor<5000x16xf32>
    return %1 : tensor<5000x16xf32>
  }
}
