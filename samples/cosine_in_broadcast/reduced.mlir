module @jit_run attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<48x192xf32>) -> (tensor<64x48x192xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.cosine %arg0 : tensor<48x192xf32>
    %1 = stablehlo.broadcast_in_dim %0, dims = [1, 2] : (tensor<48x192xf32>) -> tensor<64x48x192xf32>
    return %1 : tensor<64x48x192xf32>
  }
}
