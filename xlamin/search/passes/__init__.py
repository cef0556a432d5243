"""Lists the search's passes in the order in which they run. Each kind has a file, and base.py has their contract."""

from xlamin.search.passes import (
    axes,
    bypass,
    chains,
    combiners,
    control_flow,
    cure_slice,
    cut,
    devices,
    enlarge,
    hot_ending,
    inputs,
    outputs,
    plainer,
    shapes,
    stages,
)
from xlamin.search.passes.base import Passes

STANDARD = Passes(
    opening=(
        inputs.seed_all,
        plainer.hide_all_constants,
        devices.one_device,
        devices.drop_constraints,
        cure_slice.slice_around_cure,
        chains.keep_one_repeat,
        chains.roll_shorter,
        chains.roll_loops,
        inputs.seed_all,  # again, as a chain may leave more room for it
        chains.keep_chain_alone,
        hot_ending.keep_hot_ending,
        chains.same_in_each_repeat,
        chains.feed_from_inputs,
        outputs.peel_twins,
        inputs.release_all,
        chains.fewer_repeats,
    ),
    grained=(outputs.drop_outputs, outputs.drop_tail, outputs.return_intermediate, bypass.bypass_runs, cut.cut_runs),
    structural=(
        chains.roll_loops,
        chains.write_out_few_repeats,
        chains.same_in_each_repeat,
        bypass.merge_equal_ops,
        bypass.bypass_alike,
        control_flow.take_body,
        control_flow.take_branch,
        control_flow.count_trips,
        control_flow.fewer_loop_values,
        control_flow.sum_rows,
        outputs.narrow_concatenation,
        inputs.release_each,
        devices.one_device,
        devices.drop_constraints,
        devices.shorten_shard_maps,
    ),
    sharpening=(stages.merge_stages, cut.cut_constants, inputs.merge_inputs),
    polish=(
        inputs.seed_all,
        plainer.hide_constants,
        inputs.seed_each,
        inputs.plain_values,
        inputs.merge_inputs,
        bypass.merge_equal_ops,
        stages.merge_stages,
        devices.fewer_devices,
        devices.replicate_values,
        control_flow.fewer_trips,
        chains.fewer_repeats,
        shapes.shrink_dimensions,
        axes.drop_axes,
        plainer.plain_ranges,
        plainer.round_constants,
        plainer.plain_ops,
    ),
    revivals=(chains.more_repeats, enlarge.larger_arrays),
)

# For a wrong result, which may need the very values.
WITH_REAL_VALUES = STANDARD + Passes(structural=(cut.cut_at_real_values,))
# For a symptom that any valid module can show, as these moves may make one that computes nonsense.
WITH_ANY_VALID_TEXT = STANDARD + Passes(structural=(combiners.trivial_combiners, combiners.bypass_in_combiners))
