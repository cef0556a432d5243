"""The errors that users see."""


class XlaminError(Exception):
    """Something xlamin cannot do. The message names the cause and the next step."""
