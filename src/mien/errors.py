"""Expected failures. Each message is one line: the file, the cause and the remedy."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from os import PathLike


class MienError(Exception):
    """A failure that the user can put right, such as a bad file or option."""

    file: str | None = None

    def __str__(self) -> str:
        cause = " ".join(super().__str__().split())
        return f"{self.file}: {cause}" if self.file else cause


class InputError(MienError):
    """A file or an option cannot be used as it is."""


class OutputError(MienError):
    """A result cannot be written where it was asked for."""


class NoFaceError(MienError):
    """There is no face to be found."""


class BudgetError(MienError):
    """A budget cannot be met."""


class MienWarning(UserWarning):
    """Something was wrong, but the work could go on."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into advice on what to install."""
    try:
        yield
    except ImportError as error:
        raise MienError(f"this needs the `{extra}` extra; in mien's folder run: pip install '.[{extra}]'") from error


def check_extra(extra: str, *modules: str) -> None:
    """Give the advice of `needs_extra` before any work starts, without the cost of importing the modules."""
    with needs_extra(extra):
        if not all(map(find_spec, modules)):
            raise ImportError


@contextmanager
def needs_package(package: str, task: str) -> Iterator[None]:
    """Like `needs_extra`, for a package that is left out on the platforms for which it has no wheel."""
    try:
        yield
    except ImportError as error:
        raise MienError(
            f"{task} needs the package {package}, which has no wheel for some systems; "
            f"install a C and C++ compiler and run: pip install {package}"
        ) from error


def warn(message: str) -> None:
    warnings.warn(message, MienWarning, stacklevel=2)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Collect the block's warnings. When the block ends, the list holds each `MienWarning` message once."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MienWarning)
        yield messages
    messages += dict.fromkeys(str(warning.message) for warning in caught if warning.category is MienWarning)


@contextmanager
def about(file: str | PathLike[str] | None) -> Iterator[None]:
    """Name `file` in any failure inside the block that names none yet."""
    try:
        yield
    except MienError as error:
        if error.file is None and file is not None:
            error.file = str(file)
        raise
