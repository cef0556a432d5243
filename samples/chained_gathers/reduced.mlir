module @jit_advance attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<16x2xi32>, %arg1: tensor<781xi32>, %arg2: tensor<781xi1>, %arg3: tensor<781x1xi32>) -> (tensor<781xi32> {jax.result_info = "result"}) {
    %0 = call @step(%arg1, %arg2, %arg3, %arg0) : (tensor<781xi32>, tensor<781xi1>, tensor<781x1xi32>, tensor<16x2xi32>) -> tensor<781xi32>
    %1 = call @step_0(%0, %arg2, %arg3, %arg0) : (tensor<781xi32>, tensor<781xi1>, tensor<781x1xi32>, tensor<16x2xi32>) -> tensor<781xi32>
    %2 = call @step_1(%1, %arg2, %arg3, %arg0) : (tensor<781xi32>, tensor<781xi1>, tensor<781x1xi32>, tensor<16x2xi32>) -> tensor<781xi32>
    %3 = call @step_2(%2, %arg2, %arg3, %arg0) : (tensor<781xi32>, tensor<781xi1>, tensor<781x1xi32>, tensor<16x2xi32>) -> tensor<781xi32>
    %4 = call @step_3(%3, %arg2, %arg3, %arg0) : (tensor<781xi32>, tensor<781xi1>, tensor<781x1xi32>, tensor<16x2xi32>) -> tensor<781xi32>
    %5 = call @step_4(%4, %arg2, %arg3, %arg0) : (tensor<781xi32>, tensor<781xi1>, tensor<781x1xi32>, tensor<16x2xi32>) -> tensor<781xi32>
    %6 = call @step_5(%5, %arg2, %arg3, %arg0) : (tensor<781xi32>, tensor<781xi1>, tensor<781x1xi32>, tensor<16x2xi32>) -> tensor<781xi32>
    %7 = call @step_6(%6, %arg2, %arg3, %arg0) : (tensor<781xi32>, tensor<781xi1>, tensor<781x1xi32>, tensor<16x2xi32>) -> tensor<781xi32>
    return %7 : tensor<781xi32>
  }
  func.func private @step(%arg0: tensor<781xi32>, %arg1: tensor<781xi1>, %arg2: tensor<781x1xi32>, %arg3: tensor<16x2xi32>) -> tensor<781xi32> {
    %c = stablehlo.constant dense<300> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<781xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<781xi32>
    %2 = call @_where(%arg1, %1, %arg0) : (tensor<781xi1>, tensor<781xi32>, tensor<781xi32>) -> tensor<781xi32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<781xi32>) -> tensor<781x1xi32>
    %4 = stablehlo.concatenate %arg2, %3, dim = 1 : (tensor<781x1xi32>, tensor<781x1xi32>) -> tensor<781x2xi32>
    %5 = "stablehlo.gather"(%arg3, %4) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<16x2xi32>, tensor<781x2xi32>) -> tensor<781xi32>
    return %5 : tensor<781xi32>
  }
  func.func private @_where(%arg0: tensor<781xi1>, %arg1: tensor<781xi32>, %arg2: tensor<781xi32>) -> tensor<781xi32> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<781xi1>, tensor<781xi32>
    return %0 : tensor<781xi32>
  }
  func.func private @step_0(%arg0: tensor<781xi32>, %arg1: tensor<781xi1>, %arg2: tensor<781x1xi32>, %arg3: tensor<16x2xi32>) -> tensor<781xi32> {
    %c = stablehlo.constant dense<300> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<781xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<781xi32>
    %2 = call @_where(%arg1, %1, %arg0) : (tensor<781xi1>, tensor<781xi32>, tensor<781xi32>) -> tensor<781xi32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<781xi32>) -> tensor<781x1xi32>
    %4 = stablehlo.concatenate %arg2, %3, dim = 1 : (tensor<781x1xi32>, tensor<781x1xi32>) -> tensor<781x2xi32>
    %5 = "stablehlo.gather"(%arg3, %4) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<16x2xi32>, tensor<781x2xi32>) -> tensor<781xi32>
    return %5 : tensor<781xi32>
  }
  func.func private @step_1(%arg0: tensor<781xi32>, %arg1: tensor<781xi1>, %arg2: tensor<781x1xi32>, %arg3: tensor<16x2xi32>) -> tensor<781xi32> {
    %c = stablehlo.constant dense<300> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<781xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<781xi32>
    %2 = call @_where(%arg1, %1, %arg0) : (tensor<781xi1>, tensor<781xi32>, tensor<781xi32>) -> tensor<781xi32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<781xi32>) -> tensor<781x1xi32>
    %4 = stablehlo.concatenate %arg2, %3, dim = 1 : (tensor<781x1xi32>, tensor<781x1xi32>) -> tensor<781x2xi32>
    %5 = "stablehlo.gather"(%arg3, %4) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<16x2xi32>, tensor<781x2xi32>) -> tensor<781xi32>
    return %5 : tensor<781xi32>
  }
  func.func private @step_2(%arg0: tensor<781xi32>, %arg1: tensor<781xi1>, %arg2: tensor<781x1xi32>, %arg3: tensor<16x2xi32>) -> tensor<781xi32> {
    %c = stablehlo.constant dense<300> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<781xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<781xi32>
    %2 = call @_where(%arg1, %1, %arg0) : (tensor<781xi1>, tensor<781xi32>, tensor<781xi32>) -> tensor<781xi32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<781xi32>) -> tensor<781x1xi32>
    %4 = stablehlo.concatenate %arg2, %3, dim = 1 : (tensor<781x1xi32>, tensor<781x1xi32>) -> tensor<781x2xi32>
    %5 = "stablehlo.gather"(%arg3, %4) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<16x2xi32>, tensor<781x2xi32>) -> tensor<781xi32>
    return %5 : tensor<781xi32>
  }
  func.func private @step_3(%arg0: tensor<781xi32>, %arg1: tensor<781xi1>, %arg2: tensor<781x1xi32>, %arg3: tensor<16x2xi32>) -> tensor<781xi32> {
    %c = stablehlo.constant dense<300> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<781xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<781xi32>
    %2 = call @_where(%arg1, %1, %arg0) : (tensor<781xi1>, tensor<781xi32>, tensor<781xi32>) -> tensor<781xi32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<781xi32>) -> tensor<781x1xi32>
    %4 = stablehlo.concatenate %arg2, %3, dim = 1 : (tensor<781x1xi32>, tensor<781x1xi32>) -> tensor<781x2xi32>
    %5 = "stablehlo.gather"(%arg3, %4) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<16x2xi32>, tensor<781x2xi32>) -> tensor<781xi32>
    return %5 : tensor<781xi32>
  }
  func.func private @step_4(%arg0: tensor<781xi32>, %arg1: tensor<781xi1>, %arg2: tensor<781x1xi32>, %arg3: tensor<16x2xi32>) -> tensor<781xi32> {
    %c = stablehlo.constant dense<300> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<781xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<781xi32>
    %2 = call @_where(%arg1, %1, %arg0) : (tensor<781xi1>, tensor<781xi32>, tensor<781xi32>) -> tensor<781xi32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<781xi32>) -> tensor<781x1xi32>
    %4 = stablehlo.concatenate %arg2, %3, dim = 1 : (tensor<781x1xi32>, tensor<781x1xi32>) -> tensor<781x2xi32>
    %5 = "stablehlo.gather"(%arg3, %4) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<16x2xi32>, tensor<781x2xi32>) -> tensor<781xi32>
    return %5 : tensor<781xi32>
  }
  func.func private @step_5(%arg0: tensor<781xi32>, %arg1: tensor<781xi1>, %arg2: tensor<781x1xi32>, %arg3: tensor<16x2xi32>) -> tensor<781xi32> {
    %c = stablehlo.constant dense<300> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<781xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<781xi32>
    %2 = call @_where(%arg1, %1, %arg0) : (tensor<781xi1>, tensor<781xi32>, tensor<781xi32>) -> tensor<781xi32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<781xi32>) -> tensor<781x1xi32>
    %4 = stablehlo.concatenate %arg2, %3, dim = 1 : (tensor<781x1xi32>, tensor<781x1xi32>) -> tensor<781x2xi32>
    %5 = "stablehlo.gather"(%arg3, %4) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<16x2xi32>, tensor<781x2xi32>) -> tensor<781xi32>
    return %5 : tensor<781xi32>
  }
  func.func private @step_6(%arg0: tensor<781xi32>, %arg1: tensor<781xi1>, %arg2: tensor<781x1xi32>, %arg3: tensor<16x2xi32>) -> tensor<781xi32> {
    %c = stablehlo.constant dense<300> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<781xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<781xi32>
    %2 = call @_where(%arg1, %1, %arg0) : (tensor<781xi1>, tensor<781xi32>, tensor<781xi32>) -> tensor<781xi32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<781xi32>) -> tensor<781x1xi32>
    %4 = stablehlo.concatenate %arg2, %3, dim = 1 : (tensor<781x1xi32>, tensor<781x1xi32>) -> tensor<781x2xi32>
    %5 = "stablehlo.gather"(%arg3, %4) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<16x2xi32>, tensor<781x2xi32>) -> tensor<781xi32>
    return %5 : tensor<781xi32>
  }
}
