"""The exceptions whose messages are shown to the user."""


class InputError(Exception):
    """A file or option is invalid. The message names the cause and is shown unchanged."""


class WrongImageError(InputError):
    """A readable image is not of the kind that the job analyzes, such as a frontal film."""


class WorkerError(Exception):
    """A job failed for a reason other than its input. The message names the cause."""
