"""The errors that are a user's to mend. Interfaces show their message, never a traceback."""

from pydantic import ValidationError


class TsuyakuError(Exception):
    """Something wrong with the input or the set-up, told in one line."""


class ModelError(TsuyakuError):
    """A model is missing, damaged, unsupported or too new."""


class HubError(ModelError):
    """The Hugging Face hub cannot be reached, or does not supply a model."""


def describe_invalid(error: ValidationError) -> str:
    """Pydantic's report on one line."""
    problems = [
        (".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, "))
        for problem in error.errors()
    ]
    return "; ".join(f"{field}: {message}" if field else message for field, message in problems)
