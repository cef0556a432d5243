"""Follows what JAX's C++ dispatches by itself: later calls of the user's functions, and ops outside jit.

JAX tells one Python function of each such dispatch, after the fact. It uses that for `jax_debug_nans`, so the two
share the place. Like `hooks`, this file knows private JAX.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import Any

from jax._src import api, source_info_util, traceback_util

from xlamin.capture.repeats import Repeats, wait_for

traceback_util.register_exclusion(__file__)
source_info_util.register_exclusion(__file__)

_OPS_IN_A_ROW = 8  # that are not waited for after a jitted call, so that they can overlap with it


class FastPath:
    """Counts the calls and ops that JAX's C++ dispatches, and waits for some of them so that they can be timed.

    `repeats_of` gives the counter of a jitted function of the user's, and None for one of JAX's ops.
    """

    def __init__(self, repeats_of: Callable[[Any], Repeats | None]) -> None:
        self.repeats_of = repeats_of
        self.ops = 0  # dispatched one by one
        self.is_in_call = False  # one that the recorder watches
        self.is_after_call = False  # and no value has been read since
        self._ops_to_pass = 0

    def install(self) -> None:
        api._post_hook_state = shared = _SharedHook(api._post_hook_state, self.after_dispatch)
        shared.set_global(shared.state.value)

    def after_dispatch(self, jitted: Any, args: Any, kwargs: Any, outputs: Any) -> None:
        """Runs after every call on the fast path, so each line of it shows in a script of tiny calls."""
        if repeats := self.repeats_of(jitted):
            self.is_after_call, self._ops_to_pass = True, _OPS_IN_A_ROW
            repeats.count(outputs)
            if perf_counter() >= repeats.look_at:
                repeats.look(jitted, args, kwargs)
        elif not self.is_in_call:
            self.ops += 1
            if self._ops_to_pass:
                self._ops_to_pass -= 1
            else:
                self.wait_for_op(outputs)

    def wait_for_op(self, outputs: Any) -> None:
        """Has the op's time fall on its own line. Within a callback the op may need the very thread that waits."""
        if threading.current_thread() is threading.main_thread():
            with suppress(Exception):  # the script meets an op's error where it would have without us
                wait_for(outputs)


class _SharedHook:
    """Stands in for JAX's setting of its hook, and adds ours to whatever JAX sets.

    `jnp.var` turns the check for NaN off and on again, which would otherwise leave that thread with no hook for good.
    """

    def __init__(self, state: Any, ours: Callable[..., None]) -> None:
        self.state, self._ours = state, ours

    def set_global(self, hook: Any) -> None:
        self.state.set_global(self._with_ours(hook))

    def set_local(self, hook: Any) -> None:
        self.state.set_local(self._with_ours(hook))

    def _with_ours(self, theirs: Any) -> Callable[..., None]:
        def both(*call: Any) -> None:
            theirs(*call)
            self._ours(*call)

        return both if theirs else self._ours
