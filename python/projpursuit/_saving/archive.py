"""The container: an uncompressed `.npz` of a JSON header, plain arrays and their checksum."""

import hashlib
import json
import zipfile
from typing import Any, BinaryIO

import numpy as np

from projpursuit._saving.values import Arrays, Json


def write_archive(file: BinaryIO, header: Json, arrays: Arrays) -> None:
    """Write the header and the arrays, with the checksum of both."""
    text = json.dumps(header, allow_nan=False).encode()
    members: dict[str, Any] = arrays | {"header": np.frombuffer(text, np.uint8)}
    members["checksum"] = np.frombuffer(compute_checksum(members), np.uint8)
    np.savez(file, allow_pickle=False, **members)


def read_archive(file: BinaryIO) -> tuple[Json, Arrays]:
    """Return the header, or `None` if the archive has none, and all arrays."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        # Models are never compressed, so reading one needs no more memory than its size.
        if "header.npy" not in archive.namelist() or any(m.compress_type for m in members):
            return None, {}
        if (damaged := archive.testzip()) is not None:
            raise ValueError(f"the CRC of {damaged} is wrong")
        arrays = {}
        for member in members:
            with archive.open(member) as stream:
                arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(stream)
    return json.loads(arrays["header"].tobytes()), arrays


def compute_checksum(arrays: Arrays) -> bytes:
    """Return the SHA-256 of the name, dtype, shape and bytes of each array but `checksum`."""
    digest = hashlib.sha256()
    for name in sorted(arrays.keys() - {"checksum"}):
        array = arrays[name]
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.digest()


def verify_checksum(arrays: Arrays) -> None:
    """Raise `ValueError` if an array or the header changed after it was written."""
    if arrays["checksum"].tobytes() != compute_checksum(arrays):
        raise ValueError("the SHA-256 checksum does not match the contents")
