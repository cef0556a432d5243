module @jit_f {
  func.func public @main(%arg0: tensor<64x64xf32> loc("phase")) -> tensor<256x64x64xf32> {
    %cst = stablehlo.constant dense<4.000000e+02> : tensor<f32> loc(unknown)
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<64x64xf32> loc("stage_2/mul"(callsite("demodulate"("demodulate.py":8:36 to :47) at "<module>"("demodulate.py":11:0 to :78))))
    %1 = stablehlo.multiply %0, %arg0 : tensor<64x64xf32> loc("stage_2/mul"(callsite("demodulate"("demodulate.py":8:36 to :47) at "<module>"("demodulate.py":11:0 to :78))))
    %2 = stablehlo.cosine %1 : tensor<64x64xf32> loc("stage_5/cos"(callsite("demodulate"("demodulate.py":8:28 to :48) at "<module>"("demodulate.py":11:0 to :78))))
    %3 = stablehlo.broadcast_in_dim %2, dims = [1, 2] : (tensor<64x64xf32>) -> tensor<256x64x64xf32> loc("stage_7/broadcast_in_dim"(callsite("demodulate"("demodulate.py":8:11 to :64) at "<module>"("demodulate.py":11:0 to :78))))
    return %3 : tensor<256x64x64xf32> loc(unknown)
  } loc("-":2:1)
} loc("-":1:1)
