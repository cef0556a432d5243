module @jit_next_token_probs attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1x16000xf32>) -> (tensor<1x1xf32> {jax.result_info = "result"}) {
    %values, %indices = chlo.top_k(%arg0, k = 40) : tensor<1x16000xf32> -> (tensor<1x40xf32>, tensor<1x40xi32>)
    %0 = stablehlo.slice %values [0:1, 39:40] : (tensor<1x40xf32>) -> tensor<1x1xf32>
    return %0 : tensor<1x1xf32>
  }
}
