"""Defines the group of commands, and what any of them says when it fails."""

import errno
import io
import math
import signal
import sys
import time
from typing import Any

import click

from xlamin.cli.archive import archive
from xlamin.cli.check import check
from xlamin.cli.compare import compare
from xlamin.cli.explain import explain
from xlamin.cli.fix import fix
from xlamin.cli.reduce import reduce
from xlamin.errors import Terminated, XlaminError
from xlamin.system import require_posix

_INTERRUPTED = 130
_SAME_SIGNAL_SECONDS = 0.1  # `timeout` and other wrappers deliver one signal twice


def _unwind_on_signals() -> None:
    """Turns each signal that asks xlamin to end into a KeyboardInterrupt, so that it cleans up first."""
    last = -math.inf

    def interrupt(number: int, frame: object) -> None:
        nonlocal last
        if time.monotonic() - last > _SAME_SIGNAL_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt if number == signal.SIGINT else Terminated

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT):  # a shell's background job ignores SIGINT at first
        signal.signal(number, interrupt)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, interrupt)


class _Main(click.Group):
    def invoke(self, context: click.Context) -> Any:
        resume = " Run the same command with --resume to go on." if sys.argv[1:2] == ["reduce"] else ""
        try:
            require_posix()
            _unwind_on_signals()
            if isinstance(sys.stdout, io.TextIOWrapper):  # as stderr does, for a name that its encoding lacks
                sys.stdout.reconfigure(errors="backslashreplace")
            return super().invoke(context)
        except XlaminError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            next_step = f"Free some space.{resume}" if is_full else "Check the path and its permissions."
            where = f": {error.filename}" if error.filename else ""
            raise click.ClickException(f"{error.strerror or error}{where}. {next_step}") from None
        except KeyboardInterrupt:
            kept = f" Any best program so far is in the output folder.{resume}" if resume else ""
            click.echo(f"Interrupted.{kept}", err=True)
            context.exit(_INTERRUPTED)


@click.group(
    cls=_Main,
    commands=[
        check,
        compare,
        fix,
        reduce,
        explain,
        archive,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="xlamin")
def main() -> None:
    """Find out why a JAX program is slow, wrong or crashes, patch it, and reduce it to an XLA issue draft.

    Exit status: 0 done, or found something; 1 error; 2 wrong usage; 3 no fault was found; 4 could not tell;
    5 compare found other results or a slower run; 130 interrupted.
    """
