module @jit_advance attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<64x300xi32>, %arg1: tensor<50000xi32>, %arg2: tensor<50000xi1>) -> (tensor<50000xi32> {jax.result_info = "result"}) {
    %0 = call @part(%arg1, %arg2, %arg0) : (tensor<50000xi32>, tensor<50000xi1>, tensor<64x300xi32>) -> tensor<50000xi32>
    %1:2 = call @part_2(%0, %arg1, %arg0, %arg2) : (tensor<50000xi32>, tensor<50000xi32>, tensor<64x300xi32>, tensor<50000xi1>) -> (tensor<50000xi32>, tensor<50000xi1>)
    %2 = call @part_3(%1#0, %1#1, %arg1, %arg0, %arg2) : (tensor<50000xi32>, tensor<50000xi1>, tensor<50000xi32>, tensor<64x300xi32>, tensor<50000xi1>) -> tensor<50000xi32>
    return %2 : tensor<50000xi32>
  }
  func.func private @part(%arg0: tensor<50000xi32>, %arg1: tensor<50000xi1>, %arg2: tensor<64x300xi32>) -> tensor<50000xi32> {
    %c = stablehlo.constant dense<300> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<50000xi32>
    %2 = call @_where(%arg1, %1, %arg0) : (tensor<50000xi1>, tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi32>
    %3 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %4 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %5 = stablehlo.concatenate %3, %4, dim = 1 : (tensor<50000x1xi32>, tensor<50000x1xi32>) -> tensor<50000x2xi32>
    %6 = "stablehlo.gather"(%arg2, %5) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<64x300xi32>, tensor<50000x2xi32>) -> tensor<50000xi32>
    %7 = call @_where(%arg1, %6, %6) : (tensor<50000xi1>, tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi32>
    %8 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %9 = stablehlo.broadcast_in_dim %7, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %10 = stablehlo.concatenate %8, %9, dim = 1 : (tensor<50000x1xi32>, tensor<50000x1xi32>) -> tensor<50000x2xi32>
    %11 = "stablehlo.gather"(%arg2, %10) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<64x300xi32>, tensor<50000x2xi32>) -> tensor<50000xi32>
    return %11 : tensor<50000xi32>
  }
  func.func private @_where(%arg0: tensor<50000xi1>, %arg1: tensor<50000xi32>, %arg2: tensor<50000xi32>) -> tensor<50000xi32> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<50000xi1>, tensor<50000xi32>
    return %0 : tensor<50000xi32>
  }
  func.func private @part_2(%arg0: tensor<50000xi32>, %arg1: tensor<50000xi32>, %arg2: tensor<64x300xi32>, %arg3: tensor<50000xi1>) -> (tensor<50000xi32>, tensor<50000xi1>) {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %1 = stablehlo.compare LT, %arg0, %0, SIGNED : (tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi1>
    %c_0 = stablehlo.constant dense<300> : tensor<i32>
    %2 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %3 = stablehlo.add %arg0, %2 : tensor<50000xi32>
    %4 = call @_where(%1, %3, %arg0) : (tensor<50000xi1>, tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi32>
    %5 = stablehlo.broadcast_in_dim %arg1, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %6 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %7 = stablehlo.concatenate %5, %6, dim = 1 : (tensor<50000x1xi32>, tensor<50000x1xi32>) -> tensor<50000x2xi32>
    %8 = "stablehlo.gather"(%arg2, %7) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<64x300xi32>, tensor<50000x2xi32>) -> tensor<50000xi32>
    %c_1 = stablehlo.constant dense<0> : tensor<i32>
    %9 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %10 = stablehlo.compare LT, %8, %9, SIGNED : (tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi1>
    %c_2 = stablehlo.constant dense<300> : tensor<i32>
    %11 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %12 = stablehlo.add %8, %11 : tensor<50000xi32>
    %13 = call @_where(%10, %12, %8) : (tensor<50000xi1>, tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi32>
    %14 = call @_where(%arg3, %arg1, %arg1) : (tensor<50000xi1>, tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi32>
    %15 = stablehlo.broadcast_in_dim %14, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %16 = stablehlo.broadcast_in_dim %13, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %17 = stablehlo.concatenate %15, %16, dim = 1 : (tensor<50000x1xi32>, tensor<50000x1xi32>) -> tensor<50000x2xi32>
    %18 = "stablehlo.gather"(%arg2, %17) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<64x300xi32>, tensor<50000x2xi32>) -> tensor<50000xi32>
    %c_3 = stablehlo.constant dense<0> : tensor<i32>
    %19 = stablehlo.broadcast_in_dim %c_3, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %20 = stablehlo.compare LT, %18, %19, SIGNED : (tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi1>
    return %18, %20 : tensor<50000xi32>, tensor<50000xi1>
  }
  func.func private @part_3(%arg0: tensor<50000xi32>, %arg1: tensor<50000xi1>, %arg2: tensor<50000xi32>, %arg3: tensor<64x300xi32>, %arg4: tensor<50000xi1>) -> tensor<50000xi32> {
    %c = stablehlo.constant dense<300> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %1 = stablehlo.add %arg0, %0 : tensor<50000xi32>
    %2 = call @_where(%arg1, %1, %arg0) : (tensor<50000xi1>, tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi32>
    %3 = stablehlo.broadcast_in_dim %arg2, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %4 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %5 = stablehlo.concatenate %3, %4, dim = 1 : (tensor<50000x1xi32>, tensor<50000x1xi32>) -> tensor<50000x2xi32>
    %6 = "stablehlo.gather"(%arg3, %5) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<64x300xi32>, tensor<50000x2xi32>) -> tensor<50000xi32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %7 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %8 = stablehlo.compare LT, %6, %7, SIGNED : (tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi1>
    %c_1 = stablehlo.constant dense<300> : tensor<i32>
    %9 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %10 = stablehlo.add %6, %9 : tensor<50000xi32>
    %11 = call @_where(%8, %10, %6) : (tensor<50000xi1>, tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi32>
    %12 = call @_where(%arg4, %arg2, %arg2) : (tensor<50000xi1>, tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi32>
    %13 = stablehlo.broadcast_in_dim %12, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %14 = stablehlo.broadcast_in_dim %11, dims = [0] : (tensor<50000xi32>) -> tensor<50000x1xi32>
    %15 = stablehlo.concatenate %13, %14, dim = 1 : (tensor<50000x1xi32>, tensor<50000x1xi32>) -> tensor<50000x2xi32>
    %16 = "stablehlo.gather"(%arg3, %15) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<64x300xi32>, tensor<50000x2xi32>) -> tensor<50000xi32>
    %c_2 = stablehlo.constant dense<0> : tensor<i32>
    %17 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %18 = stablehlo.compare LT, %16, %17, SIGNED : (tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi1>
    %c_3 = stablehlo.constant dense<300> : tensor<i32>
    %19 = stablehlo.broadcast_in_dim %c_3, dims = [] : (tensor<i32>) -> tensor<50000xi32>
    %20 = stablehlo.add %16, %19 : tensor<50000xi32>
    %21 = call @_where(%18, %20, %16) : (tensor<50000xi1>, tensor<50000xi32>, tensor<50000xi32>) -> tensor<50000xi32>
    return %21 : tensor<50000xi32>
  }
}
