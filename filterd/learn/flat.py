"""Named arrays as bytes: a JSON list of them after its length, their contents, and a checksum.

numpy's own archive takes several times as long to read, which counts when profiles take turns.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

ALIGNED = 8
Arrays = Mapping[str, NDArray[Any]]


def dump(stamp: object, arrays: Arrays) -> bytes:
    listed = [(name, each.dtype.str, each.shape) for name, each in arrays.items()]
    head = json.dumps([stamp, listed]).encode()
    pieces = len(head).to_bytes(8), head, *(each.tobytes() for each in arrays.values())
    data = b"".join(piece + bytes(-len(piece) % ALIGNED) for piece in pieces)
    return data + crc32(data).to_bytes(4)


def load(data: NDArray[np.uint8]) -> tuple[Any, Arrays]:
    """The arrays lie in `data` itself. Raises ValueError if it is damaged."""
    if len(data) < 12 or crc32(data.data[:-4]).to_bytes(4) != data[-4:].tobytes():
        raise ValueError("its checksum is wrong")
    end = 8 + int.from_bytes(data[:8].tobytes())
    (stamp, listed), arrays = json.loads(data[8:end].tobytes()), {}
    for name, kind, shape in listed:
        end += -end % ALIGNED
        arrays[name] = np.ndarray(shape, kind, data, end)
        end += arrays[name].nbytes
    return stamp, arrays
