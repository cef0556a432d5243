module @jit_run attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<32x192x192xf32>, %arg1: tensor<192x192xf32>, %arg2: tensor<192x192xf32>) -> (tensor<32x192x192xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.cosine %arg1 : tensor<192x192xf32>
    %1 = stablehlo.add %arg2, %0 : tensor<192x192xf32>
    %2 = stablehlo.broadcast_in_dim %1, dims = [1, 2] : (tensor<192x192xf32>) -> tensor<1x192x192xf32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0, 1, 2] : (tensor<1x192x192xf32>) -> tensor<32x192x192xf32>
    %4 = stablehlo.multiply %arg0, %3 : tensor<32x192x192xf32>
    return %4 : tensor<32x192x192xf32>
  }
}
