"""The moves of the search, one kind a file. base.py states their contract."""

from xlamin.search.passes import (
    axes,
    bypass,
    combiners,
    control_flow,
    cut,
    enlarge,
    hot_slice,
    inputs,
    outputs,
    plainer,
    shapes,
    stages,
)
from xlamin.search.passes.base import Pass

# Once, at the start: each either settles much at a stroke or costs a trial or two.
OPENING: tuple[Pass, ...] = (inputs.seed_all, hot_slice.slice_hot_kernels, outputs.peel_twins, inputs.release_all)

# Delta debugging: run at each grain, from half the program down to one op.
GRAINED: tuple[Pass, ...] = (
    outputs.drop_outputs,
    outputs.drop_tail,
    outputs.return_intermediate,
    bypass.bypass_runs,
    cut.cut_runs,
    enlarge.cut_with_larger_arrays,
)

# After each round of those.
STRUCTURAL: tuple[Pass, ...] = (
    bypass.bypass_alike,
    control_flow.take_body,
    control_flow.take_branch,
    control_flow.count_trips,
    control_flow.fewer_loop_values,
    outputs.narrow_concatenation,
    cut.cut_at_real_values,
    combiners.trivial_combiners,
    inputs.release_each,
)

# Once the ops have settled.
POLISH: tuple[Pass, ...] = (
    inputs.seed_all,
    inputs.seed_each,
    inputs.merge_inputs,
    stages.merge_stages,
    control_flow.fewer_trips,
    shapes.shrink_dimensions,
    axes.drop_axes,
    plainer.plain_ranges,
    plainer.round_constants,
    plainer.plain_ops,
)

ALL = tuple(dict.fromkeys(OPENING + GRAINED + STRUCTURAL + POLISH))
