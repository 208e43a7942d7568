"""The package's errors."""


class ExplainedError(Exception):
    """Its message is one line for the user, which every front end shows as it is."""


class CorruptProfileError(OSError):
    """The file is damaged, is no profile, or has a format newer than this release reads."""


class EventDataUnavailableError(ExplainedError, RuntimeError):
    """The timeline of a profile cannot be read."""


class JSONProfileError(CorruptProfileError, ValueError):
    """The file is not JSON, is no profile, or has a format newer than this release reads."""


class NestingError(ValueError):
    """Two calls of one thread overlap, and neither is inside the other."""


class NoDataError(ExplainedError, ValueError):
    """The profile lacks what was asked for."""
