"""Builds a version 6 nettrace from the format's description, with none of dnprof's code."""
import struct
from typing import Sequence

RUNTIME = "Microsoft-Windows-DotNETRuntime"
RUNDOWN = "Microsoft-Windows-DotNETRuntimeRundown"
END, HEADER, EVENTS, METADATA, SEQUENCE_POINT, STACKS, THREADS, REMOVED_THREADS = range(8)
CHARACTER, INT32, DECIMAL, STRING = 4, 9, 15, 18


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + varint(number >> 7)


def text(value: str) -> bytes:
    return varint(len(value.encode())) + value.encode()


def wide(value: str) -> bytes:
    return (value + "\0").encode("utf-16-le", "surrogatepass")


def sized(contents: bytes) -> bytes:
    return struct.pack("<H", len(contents)) + contents


class Trace:
    """Its times are milliseconds. A thread's index is its id."""

    def __init__(self, pointer_size: int = 8):
        self.data = bytearray(b"Nettrace" + struct.pack("<III", 0, 6, 0))
        self._pointer = "I" if pointer_size == 4 else "Q"
        self._kinds = self._stacks = 0
        self._sequences: dict[int, int] = {}
        self._block(HEADER, struct.pack("<8HQQII", 2024, 1, 2, 2, 3, 4, 5, 6, 0, 1000,
                                        pointer_size, 0))

    def _block(self, kind: int, contents: bytes) -> None:
        self.data += struct.pack("<I", kind << 24 | len(contents)) + contents

    def describe(self, provider: str, identifier: int, name: str = "", version: int = 0,
                 fields: Sequence[tuple[str, int]] = ()) -> int:
        self._kinds += 1
        row = varint(self._kinds) + text(provider) + varint(identifier) + text(name)
        row += struct.pack("<H", len(fields))
        row += b"".join(sized(text(field) + bytes([code])) for field, code in fields)
        self._block(METADATA, sized(b"") + sized(row + sized(bytes([9, version]))))
        return self._kinds

    def event(self, kind: int, time: int, payload: bytes = b"", *, thread: int = 1,
              stack: Sequence[int] = (), is_sorted: bool = False, lost_before: int = 0) -> None:
        if thread not in self._sequences:
            self._block(THREADS, sized(varint(thread) + b"\3" + varint(thread)))
        sequence = self._sequences[thread] = self._sequences.get(thread, 0) + lost_before + 1
        self._stacks += 1
        addresses = struct.pack(f"<{len(stack)}{self._pointer}", *stack)
        self._block(STACKS, struct.pack("<III", self._stacks, 1, len(addresses)) + addresses)
        numbers = (kind, sequence - 1, thread, 0, thread, self._stacks, time, len(payload))
        row = bytes([0x8f | is_sorted << 6]) + b"".join(map(varint, numbers)) + payload
        self._block(EVENTS, struct.pack("<HHQQ", 20, 1, 0, 0) + row)

    def remove_thread(self, thread: int) -> None:
        self._block(REMOVED_THREADS, varint(thread) + varint(self._sequences.pop(thread)))

    def sequence_point(self, time: int) -> None:
        self._block(SEQUENCE_POINT, struct.pack("<QII", time, 0, 0))
        self._stacks = 0

    def finish(self) -> bytes:
        self._block(END, b"")
        return bytes(self.data)
