"""Searches files for what must not be in them."""
import re
import struct
import zlib


def with_inflated(content):
    """The bytes, and whatever any zlib or gzip stream in them holds."""
    yield content
    for start in re.finditer(rb"(?=[\x08\x18\x28\x38\x48\x58\x68\x78\x1f])", content):
        try:
            yield zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(memoryview(content)[start.start():])
        except zlib.error:
            pass


def spellings(secret):
    """A number is stored as the bits of a double, reversed and in LEB128."""
    yield str(secret).encode()
    if isinstance(secret, int):
        bits = int.from_bytes(struct.pack(">d", secret), "little")
        digits = [bits >> shift & 0x7f for shift in range(0, bits.bit_length(), 7)]
        yield bytes([digit | 0x80 for digit in digits[:-1]] + digits[-1:])


def leaks(secrets, *places):
    """Each secret that a file, or any file below a folder, holds, with that file's name."""
    paths = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    return {(secret, path.name) for path in paths for content in with_inflated(path.read_bytes())
            for secret in secrets if any(spelling in content for spelling in spellings(secret))}
