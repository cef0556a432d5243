module @jit_collect attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<32768x64xf32> {tf.aliasing_output = 0 : i32}, %arg1: tensor<i32>, %arg2: tensor<64x64xf32>) -> (tensor<32768x64xf32> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, sizes = [64, 64] : (tensor<32768x64xf32>, tensor<i32>, tensor<i32>) -> tensor<64x64xf32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.dynamic_update_slice %arg0, %arg2, %arg1, %c_0 : (tensor<32768x64xf32>, tensor<64x64xf32>, tensor<i32>, tensor<i32>) -> tensor<32768x64xf32>
    %c_1 = stablehlo.constant dense<0> : tensor<i32>
    %2 = stablehlo.dynamic_update_slice %1, %0, %arg1, %c_1 : (tensor<32768x64xf32>, tensor<64x64xf32>, tensor<i32>, tensor<i32>) -> tensor<32768x64xf32>
    return %2 : tensor<32768x64xf32>
  }
}
