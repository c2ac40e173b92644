"""Saved models: numpy's `.npz`, with a JSON header and no code inside."""

import os
from pathlib import Path
from typing import overload

from projpursuit._base import Estimator
from projpursuit._core import __version__
from projpursuit._files import write_atomically
from projpursuit._options import check_choice
from projpursuit._saving.archive import read_archive, verify_checksum, write_archive
from projpursuit._saving.document import export_model, import_model, migrate_format_1
from projpursuit._saving.values import Arrays, Json, decode_value, encode_value

FORMAT = "projpursuit"
VERSION = 2


def save(
    model: Estimator, path: str | os.PathLike[str], include_training_rows: bool = False
) -> None:
    """Write an estimator to a file that every later release can open.

    The write is atomic: an error leaves any earlier file as it was.

    Parameters
    ----------
    model : estimator
        Any estimator of this package that holds no Python function.
    path : path
        Used as it is, with no suffix added.
    include_training_rows : bool
        Also write the sample of training rows, or their projections, that `plot()` draws. Without
        them, a loaded model needs `X` to plot rows.

    Examples
    --------
    >>> import tempfile
    >>> import projpursuit as pp
    >>> from sklearn.datasets import load_iris
    >>> model = pp.ProjectionPursuit().fit(load_iris().data)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     pp.save(model, f"{directory}/iris.npz")
    ...     pp.load(f"{directory}/iris.npz", pp.ProjectionPursuit).components_.shape
    (2, 4)
    """
    if not isinstance(model, Estimator):
        raise TypeError(
            f"save(model, path) takes an estimator of projpursuit; got {type(model).__name__}"
        )
    check_choice("include_training_rows", include_training_rows, (True, False))
    document = export_model(model, include_training_rows=include_training_rows)
    arrays: Arrays = {}
    encoded = {
        key: encode_value(value, type(model).__name__, arrays) for key, value in document.items()
    }
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__, "model": encoded}
    with write_atomically(path) as file:
        write_archive(file, header, arrays)


@overload
def load(path: str | os.PathLike[str], kind: None = None) -> Estimator: ...
@overload
def load[Model: Estimator](path: str | os.PathLike[str], kind: type[Model]) -> Model: ...
def load(path: str | os.PathLike[str], kind: type[Estimator] | None = None) -> Estimator:
    """Read an estimator that `save` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : path
        The file.
    kind : estimator class, optional
        What the file must hold. Type checkers take it as the return type.
    """
    name = repr(os.fspath(path))
    with Path(path).expanduser().open("rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{name} is not a saved projpursuit model")
        try:
            header, arrays = read_archive(file)
            is_model = isinstance(header, dict) and header.get("format") == FORMAT
            is_newer = is_model and header["version"] > VERSION
            model = _decode_model(header, arrays) if is_model and not is_newer else None
        except Exception as error:
            raise ValueError(f"{name} is damaged or truncated: {error}") from error
    if is_newer:
        raise ValueError(
            f"{name} has format {header['version']}, from projpursuit {header.get('written_by')};"
            f" this release reads up to format {VERSION}, so upgrade it"
        )
    if not isinstance(model, Estimator):
        raise ValueError(f"{name} is not a saved projpursuit model")
    if kind is not None and not isinstance(model, kind):
        raise TypeError(f"{name} holds a {type(model).__name__}, not a {kind.__name__}")
    return model


def _decode_model(header: Json, arrays: Arrays) -> Estimator:
    if header["version"] == 1:
        estimator_name, _ = header["model"]["object"]
        return import_model(migrate_format_1(estimator_name, decode_value(header["model"], arrays)))
    verify_checksum(arrays)
    return import_model({key: decode_value(node, arrays) for key, node in header["model"].items()})
