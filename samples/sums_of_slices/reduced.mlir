module @jit_objective attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<160x160x160xf32>) -> (tensor<f32> {jax.result_info = "result[0]"}, tensor<f32> {jax.result_info = "result[1]"}, tensor<f32> {jax.result_info = "result[2]"}) {
    %0 = stablehlo.slice %arg0 [0:160, 0:160, 1:160] : (tensor<160x160x160xf32>) -> tensor<160x160x159xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [0, 1, 2] : (tensor<160x160x159xf32>, tensor<f32>) -> tensor<f32>
    %2 = stablehlo.slice %arg0 [0:160, 1:160, 0:160] : (tensor<160x160x160xf32>) -> tensor<160x159x160xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %3 = stablehlo.reduce(%2 init: %cst_0) applies stablehlo.add across dimensions = [0, 1, 2] : (tensor<160x159x160xf32>, tensor<f32>) -> tensor<f32>
    %4 = stablehlo.slice %arg0 [1:160, 0:160, 0:160] : (tensor<160x160x160xf32>) -> tensor<159x160x160xf32>
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %5 = stablehlo.reduce(%4 init: %cst_1) applies stablehlo.add across dimensions = [0, 1, 2] : (tensor<159x160x160xf32>, tensor<f32>) -> tensor<f32>
    return %1, %3, %5 : tensor<f32>, tensor<f32>, tensor<f32>
  }
}
