"""The errors that are meant for users: each message names the cause."""


class InputError(ValueError):
    """Data, a schedule or a setting cannot be used."""


class SolverError(RuntimeError):
    """No back end solved a conic program to the accuracy asked for."""
