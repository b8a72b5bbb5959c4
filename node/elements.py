"""One pass over a data set's element headers (PS3.5 section 7), which keeps only the values asked for.

pydicom builds every sequence that it passes, at a cost in time and memory that the sender would choose.
"""

import os
import struct
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from string import ascii_uppercase
from typing import BinaryIO, NamedTuple

from pydicom import uid
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

from node.errors import Refused

MAX_NESTING = 64  # sequences within sequences
MAX_ELEMENTS = 1_000_000
MAX_INFLATED_BYTES = 512 << 20
VALUE_BYTES = 4096  # what is kept of a value
BLOCK_BYTES = 2 * VALUE_BYTES

DEFLATED = (uid.DeflatedExplicitVRLittleEndian, uid.JPIPHTJ2KReferencedDeflate, "1.2.840.10008.1.2.4.95")
PIXEL_DATA, ITEM, ITEM_END, SEQUENCE_END = 0x7FE0_0010, 0xFFFE_E000, 0xFFFE_E00D, 0xFFFE_E0DD
UNDEFINED_LENGTH = 0xFFFF_FFFF
_LONG_VRS = {vr.encode() for vr in EXPLICIT_VR_LENGTH_32}
_VRS = {bytes(pair) for pair in product(ascii_uppercase.encode(), repeat=2)}  # future ones included
_PARENT_VRS = (b"SQ", b"UN", b"")
_PADDING = (0, 0xFFFF_FFFF)
_NO_END = 1 << 64


@dataclass(frozen=True)
class Survey:
    values: dict[int, tuple[bytes, bytes]]  # by tag: the VR, which is empty if implicit, and the value
    # The only sure sign that copying stopped early. Real files have other flaws, and are worth keeping.
    ends_within_pixels: bool


class _Within(NamedTuple):
    """A sequence, an item or encapsulated pixel data."""

    end: int  # where its length is undefined, the end of what holds it
    delimited: bool
    holds_fragments: bool = False


def survey(data_set: BinaryIO, transfer_syntax: str, tags: Collection[int]) -> Survey:
    """Keeps the outermost level's `tags`, and leaves the stream where it was."""
    start = data_set.tell()
    try:
        source = _Inflated(data_set) if transfer_syntax in DEFLATED else _Plain(data_set)
        return _walk(source, ">" if transfer_syntax == uid.ExplicitVRBigEndian else "<", tags)
    except zlib.error:
        raise Refused("the data set cannot be parsed") from None
    finally:
        data_set.seek(start)


class _Plain:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._start = stream, stream.tell()

    def block_at(self, position: int) -> bytes:
        self._stream.seek(self._start + position)
        return self._stream.read(BLOCK_BYTES)

    def size(self) -> int:
        return self._stream.seek(0, os.SEEK_END) - self._start


class _Inflated:
    """Goes forwards only, and holds little."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._inflater = stream, zlib.decompressobj(-zlib.MAX_WBITS)
        self._held, self._end = b"", 0

    def block_at(self, position: int) -> bytes:
        while self._end < position + BLOCK_BYTES and not self._inflater.eof:
            deflated = self._inflater.unconsumed_tail or self._stream.read(1 << 16)
            if not (more := self._inflater.decompress(deflated, 1 << 20)) and not deflated:
                break
            self._held, self._end = self._held[-BLOCK_BYTES:] + more, self._end + len(more)
            if self._end > MAX_INFLATED_BYTES:
                raise Refused(f"it inflates past the limit of {MAX_INFLATED_BYTES >> 20} MiB")
        offset = position - self._end + len(self._held)
        return self._held[offset : offset + BLOCK_BYTES]

    def size(self) -> int:
        self.block_at(_NO_END)
        return self._end


def _walk(source: _Plain | _Inflated, order: str, tags: Collection[int]) -> Survey:
    head, number = struct.Struct(f"{order}HH2sH").unpack_from, struct.Struct(f"{order}L").unpack_from
    item_tag = struct.pack(f"{order}HH", *divmod(ITEM, 1 << 16))
    values: dict[int, tuple[bytes, bytes]] = {}
    block, block_start, position = source.block_at(0), 0, 0
    last_wanted, is_past, in_pixels = max(tags), False, False
    # Some writers name the wrong syntax, so the first element decides whether VRs are explicit.
    explicit = block[4:6] in _VRS
    within, above = _Within(_NO_END, False), list[_Within]()
    for _ in range(MAX_ELEMENTS):
        while position >= within.end:
            position, within = within.end, above.pop()
        at = position - block_start
        if at > VALUE_BYTES - 16:
            block, block_start, at = source.block_at(position), position, 0
        if len(block) - at < 8:
            break
        group, element, vr, length = head(block, at)
        tag, head_bytes = group << 16 | element, 8
        if tag in _PADDING and position and not above:
            break
        if group == 0xFFFE or not (explicit and vr in _VRS):  # a UN sequence holds implicit elements
            vr, (length,) = b"", number(block, at + 4)
        elif vr in _LONG_VRS:
            head_bytes, (length,) = 12, number(block, at + 8) if len(block) - at >= 12 else (0,)
        position, at = position + head_bytes, at + head_bytes
        if not above:
            in_pixels, is_past = tag == PIXEL_DATA, is_past or tag > last_wanted
            if tag in tags and not is_past:
                values[tag] = vr, block[at : at + min(length, VALUE_BYTES)]
        if tag in (ITEM_END, SEQUENCE_END):
            within = above.pop() if within.delimited else within
        elif length == UNDEFINED_LENGTH or (
            vr in _PARENT_VRS and _is_parent(tag, block.startswith(item_tag, at), within)
        ):
            above.append(within)
            within = _entered(within, tag, vr, position, length)
            if len(above) > 2 * MAX_NESTING:
                raise Refused(f"its sequences are nested past the limit of {MAX_NESTING}")
        else:
            position += length
    else:
        raise Refused(f"it has more than {MAX_ELEMENTS:,} elements")
    return Survey(values, position > source.size() and in_pixels)


def _is_parent(tag: int, starts_with_item: bool, within: _Within) -> bool:
    return not within.holds_fragments if tag == ITEM else starts_with_item and tag != PIXEL_DATA


def _entered(parent: _Within, tag: int, vr: bytes, position: int, length: int) -> _Within:
    delimited = length == UNDEFINED_LENGTH
    end = parent.end if delimited else min(parent.end, position + length)
    return _Within(end, delimited, tag == PIXEL_DATA or vr in (b"OB", b"OW"))
