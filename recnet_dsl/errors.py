"""The errors of the front end."""


class RecnetError(Exception):
    """The base of every error that recnet raises on purpose."""


class ModelError(RecnetError):
    """A model that breaks the rules of the language."""


class LimitError(RecnetError):
    """Work that would pass one of `recnet.limits`."""
