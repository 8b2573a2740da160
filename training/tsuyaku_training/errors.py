"""What can go wrong with a training run."""

from tsuyaku.errors import TsuyakuError


class RecipeError(TsuyakuError):
    """A recipe is missing, malformed or contradicts itself."""


class CorpusError(TsuyakuError):
    """The parallel text cannot be used."""


class RunError(TsuyakuError):
    """A run cannot start or go on."""
