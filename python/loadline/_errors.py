"""Why a question got no answer. A deployment that cannot start is an answer, and raises nothing."""


class LoadlineError(Exception):
    """The base of the others. `exit_code` is what the command would exit with."""

    exit_code = 1


class UsageError(LoadlineError, ValueError):
    """An argument is wrong or missing."""

    exit_code = 2


class NotFoundError(LoadlineError):
    """There is no such file or model."""


class InvalidInputError(LoadlineError):
    """A file, such as a manifest or a policy, is not what it should be."""


class UnreachableError(LoadlineError):
    """The Hub did not answer, and the ledger has no record of the model."""


def error_of(status: int, message: str) -> LoadlineError:
    kinds = {-2: UsageError, -3: NotFoundError, -4: InvalidInputError, -5: UnreachableError}
    return kinds.get(status, LoadlineError)(message)
