module @jit_objective attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<160x160x160xf32>) -> (tensor<f32> {jax.result_info = "result[0]"}, tensor<f32> {jax.result_info = "result[1]"}) {
    %0 = call @diff(%arg0) : (tensor<160x160x160xf32>) -> tensor<160x159x160xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [0, 1, 2] : (tensor<160x159x160xf32>, tensor<f32>) -> tensor<f32>
    %2 = stablehlo.slice %arg0 [1:160, 0:160, 0:160] : (tensor<160x160x160xf32>) -> tensor<159x160x160xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %3 = stablehlo.reduce(%2 init: %cst_0) applies stablehlo.add across dimensions = [0, 1, 2] : (tensor<159x160x160xf32>, tensor<f32>) -> tensor<f32>
    return %1, %3 : tensor<f32>, tensor<f32>
  }
  func.func private @diff(%arg0: tensor<160x160x160xf32>) -> tensor<160x159x160xf32> {
    %0 = stablehlo.slice %arg0 [0:160, 1:160, 0:160] : (tensor<160x160x160xf32>) -> tensor<160x159x160xf32>
    %1 = stablehlo.slice %arg0 [0:160, 0:159, 0:160] : (tensor<160x160x160xf32>) -> tensor<160x159x160xf32>
    %2 = stablehlo.subtract %0, %1 : tensor<160x159x160xf32>
    return %2 : tensor<160x159x160xf32>
  }
}
