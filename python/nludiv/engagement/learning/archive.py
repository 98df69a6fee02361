"""The file of a saved model: a zip of one JSON header and arrays of plain numbers."""

import io
import json
import math
import zipfile
import zlib
from typing import Any

import numpy as np

from nludiv.base.errors import InputError
from nludiv.engagement.learning import Arrays

FORMAT, VERSION = "nludiv status classifier", 2
_HEADER, _LARGEST = "model.json", 4 << 30
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
)
"""What a damaged file raises, on reading or on first use."""


def pack(header: dict[str, Any], arrays: Arrays) -> bytes:
    """A model's file as bytes. The same model always gives the same bytes."""
    layout = {name: [array.dtype.newbyteorder("<").str, array.shape] for name, array in arrays.items()}
    members = {
        _HEADER: json.dumps({"format": FORMAT, "version": VERSION, **header, "arrays": layout}).encode()
    }
    members |= {name: array.astype(layout[name][0]).tobytes() for name, array in arrays.items()}  # type: ignore[call-overload]
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def unpack(data: bytes) -> tuple[dict[str, Any], Arrays]:
    """The reverse of `pack`."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST:
            raise ValueError("too large")
        header = json.loads(archive.read(_HEADER))
        if header["format"] != FORMAT:
            raise ValueError("another format")
        if header["version"] > VERSION:
            raise InputError(f"the model has format {header['version']}, which is too new; upgrade nludiv")
        arrays = {}
        for name, (dtype, shape) in header["arrays"].items():
            if np.dtype(dtype).kind not in "iuf":
                raise ValueError("not numbers")
            arrays[name] = np.frombuffer(archive.read(name), dtype, math.prod(shape)).reshape(shape).copy()
    return (_from_format_1(header) if header["version"] == 1 else header), arrays


def _from_format_1(header: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a header of format 1, which had only English phrases and read every text whole.

    Its kind of phrase "advice" is now called "harmless".
    """
    kinds = {"harmless" if kind == "advice" else kind: phrases for kind, phrases in header["phrases"].items()}
    return header | {"phrases": {"en": kinds}, "plain": True}
