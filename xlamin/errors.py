"""Defines the errors that users see."""


class XlaminError(Exception):
    """Reports something that xlamin cannot do. The message names the cause and the next step."""


class ComputesNothing(XlaminError):
    """Reports a module that only hands on its arguments or constants, so that nothing is missed by leaving it out."""


class Terminated(KeyboardInterrupt):
    """Reports a signal to end other than Ctrl-C's.

    It ends xlamin at once, where the first Ctrl-C would only stop the script.
    """
