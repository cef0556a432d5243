"""Says what JAX's persistent compilation cache would save a second run, or why the one that is on does not."""

from xlamin import policy
from xlamin.capture.recording import Account, Function
from xlamin.explore.caching import share_left_by_loading
from xlamin.measure.bench import Bench
from xlamin.triage.findings import Finding, Triage

_ALL_OF_THEM = 'jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)'
_TURN_IT_ON = (
    'Right after importing jax, add jax.config.update("jax_compilation_cache_dir", '
    f'os.path.expanduser("~/.cache/jax")) and {_ALL_OF_THEM}. Use a folder that only you can write to, as JAX runs the '
    "code in it. The first run fills it. Tracing and lowering are not saved."
)


def look(bench: Bench, account: Account, result: Triage) -> None:
    """Adds the finding, or a note on a cache that is on."""
    compiling = account.compiling
    least = max(policy.LEAST_CACHED_SECONDS, policy.HOT_SHARE * account.total)
    if compiling.seconds < least:
        return
    cacheable = compiling.seconds - compiling.with_callbacks
    if compiling.with_callbacks >= policy.LEAST_SAVING_SECONDS:
        result.notes.append(
            f"{compiling.with_callbacks:.1f} s go on compiling functions with host callbacks, which this jax never "
            "puts in its persistent cache."
        )
    if compiling.is_cache_on:
        if (written := cacheable - compiling.too_quick) >= policy.LEAST_SAVING_SECONDS:
            result.notes.append(
                f"The persistent cache is on, and gave {compiling.hits:,} executables. It had no entry for "
                f"{written:.1f} s of compiling. That is so on a first run, and after any change to a function, its "
                "shapes, the values that it captures, XLA's flags or jax."
            )
        cacheable = compiling.too_quick
        cause = f"the persistent cache is on, but keeps nothing that compiles in under {compiling.least_seconds:g} s"
        fix = f"Add {_ALL_OF_THEM}."
    elif compiling.folder_is_set:
        cause = "the persistent cache has a folder, but JAX did not use it"
        fix = "Set the folder before the first op is compiled, as JAX looks only once. It must be one that can be made."
    else:
        cause, fix = "no persistent cache is on", _TURN_IT_ON
    if cacheable < least:
        return
    left = share_left_by_loading(bench, compiling)
    saved = cacheable * (1 - (left or 0.0))
    loading = "" if left is None else f". Loading what was compiled takes {cacheable * left:.1f} s"
    summary = f"spends {cacheable:.1f} s on compiling what the next run will compile again: {cause}{loading}"
    if saved >= policy.LEAST_SAVING_SECONDS:
        script = Function("the script", None)
        result.add(
            Finding("cache", script, None, summary, saved, 0.0, None, cause, fix, is_saving_measured=left is not None)
        )
