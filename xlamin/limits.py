"""Every limit on input, in one place. docs/limits.md lists them."""

from xlamin.errors import XlaminError

OPS = 200_000
DEVICES = 256  # each simulated one is a thread, with its own copy of whatever is replicated
NESTING = 40
INPUT_BYTES = 8 << 30
MODULE_BYTES = 1 << 30
SCRIPT_BYTES = 256 << 20
LOG_BYTES = 4 << 30
LOG_LINE_CHARACTERS = 1 << 20
CANDIDATE_SECONDS = 120.0
CANDIDATE_MEMORY_SHARE = 0.5
ENOUGH_SECONDS = 20.0  # with nothing new to see, after which the user is told how to stop the script
STOP_PATIENCE_SECONDS = 5.0  # that a script which is to stop gets to reach its next jitted call
STOP_GRACE_SECONDS = 30.0  # that it then gets to clean up
STOP_MOST_GRACE_PERIODS = 10  # that it gets if it is still writing a file
PROGRAMS_PER_FUNCTION = 6
FUNCTIONS = 200
ATTACHMENT_BYTES = 25_000_000
ISSUE_CHARACTERS = 65_536
URL_CHARACTERS = 8_000


def refuse_over(amount: int, limit: int, what: str, next_step: str) -> None:
    if amount > limit:
        raise XlaminError(f"Over the limit of {limit:,} {what}. {next_step}")
