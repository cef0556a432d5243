module @jit_train_step attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<50x802xf32>, %arg1: tensor<i32>, %arg2: tensor<2xi32>) -> (tensor<f32> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0:5 = stablehlo.while(%iterArg = %arg2, %iterArg_0 = %arg1, %iterArg_1 = %c, %iterArg_2 = %arg0, %iterArg_3 = %cst) : tensor<2xi32>, tensor<i32>, tensor<i32>, tensor<50x802xf32>, tensor<f32>
    cond {
      %c_4 = stablehlo.constant dense<75> : tensor<i32>
      %1 = stablehlo.compare LT, %iterArg_1, %c_4, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %1 : tensor<i1>
    } do {
      %cst_4 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %1 = "stablehlo.scatter"(%iterArg_2, %iterArg, %cst_4) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0, 1], scatter_dims_to_operand_dims = [0, 1]>, unique_indices = true}> ({
      ^bb0(%arg3: tensor<f32>, %arg4: tensor<f32>):
        stablehlo.return %arg4 : tensor<f32>
      }) : (tensor<50x802xf32>, tensor<2xi32>, tensor<f32>) -> tensor<50x802xf32>
      %2 = "stablehlo.gather"(%iterArg_2, %iterArg) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1]>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<50x802xf32>, tensor<2xi32>) -> tensor<f32>
      %cst_5 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %3 = stablehlo.broadcast_in_dim %cst_5, dims = [] : (tensor<f32>) -> tensor<1x25xf32>
      %4 = stablehlo.dynamic_update_slice %1, %3, %iterArg_0, %iterArg_0 : (tensor<50x802xf32>, tensor<1x25xf32>, tensor<i32>, tensor<i32>) -> tensor<50x802xf32>
      %5 = stablehlo.dynamic_slice %1, %iterArg_0, %iterArg_0, sizes = [1, 25] : (tensor<50x802xf32>, tensor<i32>, tensor<i32>) -> tensor<1x25xf32>
      %cst_6 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %6 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f32>) -> tensor<50x802xf32>
      %7 = stablehlo.dynamic_update_slice %6, %5, %iterArg_0, %iterArg_0 : (tensor<50x802xf32>, tensor<1x25xf32>, tensor<i32>, tensor<i32>) -> tensor<50x802xf32>
      %8 = stablehlo.add %4, %7 : tensor<50x802xf32>
      %c_7 = stablehlo.constant dense<1> : tensor<i32>
      %9 = stablehlo.add %iterArg_1, %c_7 : tensor<i32>
      stablehlo.return %iterArg, %iterArg_0, %9, %8, %2 : tensor<2xi32>, tensor<i32>, tensor<i32>, tensor<50x802xf32>, tensor<f32>
    }
    return %0#4 : tensor<f32>
  }
}
