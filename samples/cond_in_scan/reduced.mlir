module @jit_replay attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<100000x5xf32>, %arg1: tensor<5xf32>, %arg2: tensor<i32>) -> (tensor<5xf32> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0:5 = stablehlo.while(%iterArg = %arg0, %iterArg_0 = %arg2, %iterArg_1 = %arg1, %iterArg_2 = %c, %iterArg_3 = %arg1) : tensor<100000x5xf32>, tensor<i32>, tensor<5xf32>, tensor<i32>, tensor<5xf32>
    cond {
      %c_4 = stablehlo.constant dense<100000> : tensor<i32>
      %1 = stablehlo.compare LT, %iterArg_2, %c_4, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %1 : tensor<i1>
    } do {
      %1 = func.call @dynamic_index_in_dim(%iterArg, %iterArg_2) : (tensor<100000x5xf32>, tensor<i32>) -> tensor<5xf32>
      %c_4 = stablehlo.constant dense<0> : tensor<i32>
      %2 = stablehlo.compare NE, %iterArg_0, %c_4, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %3 = stablehlo.convert %2 : (tensor<i1>) -> tensor<i32>
      %4 = "stablehlo.case"(%3) ({
        stablehlo.return %1 : tensor<5xf32>
      }, {
        stablehlo.return %iterArg_1 : tensor<5xf32>
      }) : (tensor<i32>) -> tensor<5xf32>
      %5 = stablehlo.add %iterArg_3, %4 : tensor<5xf32>
      %c_5 = stablehlo.constant dense<1> : tensor<i32>
      %6 = stablehlo.add %iterArg_2, %c_5 : tensor<i32>
      stablehlo.return %iterArg, %iterArg_0, %iterArg_1, %6, %5 : tensor<100000x5xf32>, tensor<i32>, tensor<5xf32>, tensor<i32>, tensor<5xf32>
    }
    return %0#4 : tensor<5xf32>
  }
  func.func private @dynamic_index_in_dim(%arg0: tensor<100000x5xf32>, %arg1: tensor<i32>) -> tensor<5xf32> {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, sizes = [1, 5] : (tensor<100000x5xf32>, tensor<i32>, tensor<i32>) -> tensor<1x5xf32>
    %1 = stablehlo.reshape %0 : (tensor<1x5xf32>) -> tensor<5xf32>
    return %1 : tensor<5xf32>
  }
}
