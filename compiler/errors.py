"""The errors that a user is meant to see."""


class InputError(Exception):
    """Bad input. The message names the file, the cause and the remedy; the command exits with 2."""
