"""The exceptions."""

import errno


class Error(Exception):
    """Any failure of Eddy's. `code` is its errno."""

    code = errno.EINVAL


class ScriptError(Error):
    """A fault in a script. The message shows the line, with a caret under the place."""

    line = 0
    column = 0


class Timeout(Error, TimeoutError):
    """The time ran out. For a publisher, the message names who held it back."""


class NoSuchTable(Error):
    """The table did not exist in the time allowed."""


class EndOfStream(Error):
    """The stream has ended, and every row of it has been read."""


def error_for(code: int, message: str, line: int, column: int) -> Error:
    kinds = {errno.EAGAIN: Timeout, errno.ENOENT: NoSuchTable, errno.ENODATA: EndOfStream}
    error = ScriptError(message) if line else kinds.get(code, Error)(message)
    error.code = code
    if isinstance(error, ScriptError):
        error.line, error.column = line, column
    return error
