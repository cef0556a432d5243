module @jit_demodulate attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<64x64xf32>) -> (tensor<256x64x64xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.cosine %arg0 : tensor<64x64xf32>
    %1 = stablehlo.broadcast_in_dim %0, dims = [1, 2] : (tensor<64x64xf32>) -> tensor<256x64x64xf32>
    return %1 : tensor<256x64x64xf32>
  }
}
