"""Lists the algorithms: equal spellings of one op each, which no general action finds. A rule is one file."""

from types import ModuleType

from xlamin.baselines.respellings import (
    arg_extreme,
    integer_sort,
    numpy_argsort,
    numpy_correlate,
    numpy_dot,
    numpy_sort,
    numpy_sort_by_key,
    numpy_ufunc,
    phases,
    pool_gradient,
    running,
    shifts,
    slice_first,
    sorting_network,
    top_k_rounds,
    window_axes,
    window_blocks,
)
from xlamin.baselines.respellings.base import Rule


def _table(*modules: ModuleType) -> dict[str, Rule]:
    return {module.RULE.name: module.RULE for module in modules}


# Of two rules for one op, the one that usually gains more comes first.
IN_JAX = _table(
    *(shifts, phases, running, window_axes, window_blocks, pool_gradient),
    *(arg_extreme, sorting_network, integer_sort, top_k_rounds),
)
IN_NUMPY = _table(numpy_sort, numpy_argsort, numpy_sort_by_key, numpy_dot, numpy_correlate, numpy_ufunc)
FOR_MEMORY = _table(slice_first)
