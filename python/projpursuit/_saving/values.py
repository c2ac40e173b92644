"""Options, labels and field values as JSON and plain arrays, and back.

JSON's own values stand for themselves. Anything else is an object of one key, which names its kind.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from projpursuit._input.containers import open_container
from projpursuit.indices import Index

type Json = Any
type Arrays = dict[str, NDArray[Any]]

# The encoder and the decoder of each scalar type that occurs in labels or options.
_SCALAR_CODECS: dict[type, tuple[Callable[[Any], Json], Callable[[Json], object]]] = {
    float: (repr, float),
    bytes: (bytes.hex, bytes.fromhex),
    Decimal: (str, Decimal),
    date: (date.isoformat, date.fromisoformat),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (lambda span: span // timedelta.resolution, lambda us: us * timedelta.resolution),
    range: (lambda span: [span.start, span.stop, span.step], lambda parts: range(*parts)),
}
# The keyword arguments that construct each pandas scalar.
_PANDAS_SCALARS: dict[str, Callable[[Any], dict[str, object]]] = {
    "Interval": lambda value: {"left": value.left, "right": value.right, "closed": value.closed},
    "Period": lambda value: {"ordinal": value.ordinal, "freq": value.freqstr},
    "Timedelta": lambda value: {"value": value.to_numpy()},
    "Timestamp": lambda value: {"ts_input": value.isoformat()},
}
_INDEX_CLASSES: dict[str, Any] = {
    kind.name: kind for kind in Index.__subclasses__() if kind.__module__.startswith("projpursuit.")
}
_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def encode_value(value: object, path: str, arrays: Arrays) -> Json:
    """Return the JSON for `value`, and add its arrays to `arrays`. `path` names it in errors."""

    def encode_part(part: object, step: str = "") -> Json:
        return encode_value(part, path + step, arrays)

    kind: type = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float and isinstance(value, float) and math.isfinite(value):
        return value
    if kind in _SCALAR_CODECS:
        return {kind.__name__: _SCALAR_CODECS[kind][0](value)}
    if isinstance(value, Enum):
        return encode_part(value.value)
    if isinstance(value, np.generic):
        return {"scalar": encode_part(np.asarray(value))}
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OT":
            return {"objects": [value.shape, encode_part(value.ravel().tolist())]}
        arrays[key := str(len(arrays))] = np.asarray(value)
        return {"array": key}
    if isinstance(value, list | tuple):
        items = [encode_part(item) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        if all(type(key) is str for key in value):
            return {"record": {key: encode_part(item, f".{key}") for key, item in value.items()}}
        return {
            "dict": [
                [encode_part(key), encode_part(item, f"[{key!r}]")] for key, item in value.items()
            ]
        }
    if isinstance(value, np.random.Generator):
        return {"generator": encode_part(value.bit_generator.state)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": encode_part(value.get_state(legacy=False))}
    if isinstance(value, Index) and _INDEX_CLASSES.get(value.name) is kind:
        return {"index": [value.name, encode_part(asdict(value))]}
    if kind.__module__.partition(".")[0] == "pandas" and kind.__name__ in _PANDAS_SCALARS:
        return {"pandas": [kind.__name__, encode_part(_PANDAS_SCALARS[kind.__name__](value))]}
    if hasattr(value, "__array__"):
        # A frame or a series given as an option, kept as the numbers that it holds.
        columns = open_container(value, path)
        if isinstance(columns, dict) and len(getattr(value, "shape", ())) == 2:
            return {
                "frame": encode_part({str(key): read().values for key, read in columns.items()})
            }
        return encode_part(np.asarray(value))
    if callable(value):
        raise TypeError(
            f"{path} is a Python function, and a saved model holds no code; use a built-in option"
            " instead, or pickle the model"
        )
    raise TypeError(f"{path} is a {kind.__qualname__}, which a saved model cannot hold")


def decode_value(node: Json, arrays: Arrays) -> Any:  # noqa: ANN401
    """Invert `encode_value`. An object of format 1 becomes the dict of its attributes."""
    if isinstance(node, list):
        return [decode_value(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    [(kind, content)] = node.items()
    if kind == "array":
        return arrays[content]
    if kind == "record":
        return {key: decode_value(item, arrays) for key, item in content.items()}
    if kind == "object":
        name, attributes = content[0], decode_value({"record": content[1]}, arrays)
        is_index = name.startswith("index.")
        return _INDEX_CLASSES[name.removeprefix("index.")](**attributes) if is_index else attributes
    content = decode_value(content, arrays)
    match kind:
        case "scalar":
            return content[()]
        case "tuple":
            return tuple(content)
        case "dict":
            return dict(content)
        case "objects":
            shape, items = content
            return np.fromiter(items, object, len(items)).reshape(shape)
        case "index":
            return _INDEX_CLASSES[content[0]](**content[1])
        case "pandas" if content[0] in _PANDAS_SCALARS:
            return resolve_name(f"pandas:{content[0]}")(**content[1])
        case "frame":
            import polars as pl

            return pl.DataFrame(content)
        case "generator" | "random_state" if content["bit_generator"] in _GENERATORS:
            bits = getattr(np.random, content["bit_generator"])()
            bits.state = content
            return np.random.Generator(bits) if kind == "generator" else np.random.RandomState(bits)
    return {known.__name__: read for known, (_, read) in _SCALAR_CODECS.items()}[kind](content)
