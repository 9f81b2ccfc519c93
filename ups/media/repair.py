"""Recovery of image files whose pixel data is intact, but whose metadata or trailer is not."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
WEBP_PIXEL_CHUNKS = (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF")
JPEG_START = b"\xff\xd8"
JPEG_END = b"\xff\xd9"
JPEG_SCAN_MARKER = 0xDA
# APP0 (JFIF) and APP14 (Adobe) are kept, because they define the colour space.
JPEG_METADATA_MARKERS = frozenset({*range(0xE1, 0xEE), 0xEF, 0xFE})
JPEG_PADDINGS = (bytes(64), b"\xb6\x6d\xdb" * 64)


class RepairedFile(NamedTuple):
    """A file without its metadata. The pixel data is intact if all `variants` decode equally."""

    variants: list[bytes]
    exif: bytes


def strip_metadata(content: bytes) -> RepairedFile | None:
    """Rebuild a JPEG, PNG or WebP file from its pixel data. Return None for other formats."""
    if content.startswith(PNG_SIGNATURE):
        return _rebuild_png(content)
    if content.startswith(JPEG_START):
        return _rebuild_jpeg(content)
    if parse_webp_size(content):
        return _rebuild_webp(content)
    return None


def parse_webp_size(header: bytes) -> tuple[int, int] | None:
    """Return the width and height from the first 30 bytes of a WebP file, or None for others."""
    if not header.startswith(b"RIFF") or len(header) < 30:
        return None
    match header[8:16]:
        case b"WEBPVP8X":
            bits = int.from_bytes(header[24:30], "little")
            return bits % 2**24 + 1, (bits >> 24) + 1
        case b"WEBPVP8L":
            bits = int.from_bytes(header[21:25], "little")
            return bits % 2**14 + 1, (bits >> 14) % 2**14 + 1
        case b"WEBPVP8 ":
            width, height = struct.unpack_from("<HH", header, 26)
            return width % 2**14, height % 2**14
    return None


def _iter_png_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    offset = len(PNG_SIGNATURE)
    while offset + 8 <= len(content):
        length, name = struct.unpack_from(">I4s", content, offset)
        yield name, content[offset + 8 : offset + 8 + length]
        offset += length + 12


def _rebuild_png(content: bytes) -> RepairedFile:
    pieces = [PNG_SIGNATURE]
    exif = b""
    for name, data in (*_iter_png_chunks(content), (b"IEND", b"")):
        if name == b"eXIf":
            exif = data
        elif name in (*PNG_PIXEL_CHUNKS, b"IEND"):
            checksum = zlib.crc32(data, zlib.crc32(name))
            pieces += [struct.pack(">I4s", len(data), name), data, struct.pack(">I", checksum)]
    return RepairedFile([b"".join(pieces)], exif)


def _rebuild_webp(content: bytes) -> RepairedFile:
    pieces = [b"WEBP"]
    exif = b""
    offset = 12
    while offset + 8 <= len(content):
        name, length = struct.unpack_from("<4sI", content, offset)
        chunk = content[offset : offset + 8 + length]
        if name == b"EXIF":
            exif = chunk[8:]
        elif name in WEBP_PIXEL_CHUNKS:
            pieces.append(chunk + bytes(length % 2))
        offset += 8 + length + length % 2
    body = b"".join(pieces)
    return RepairedFile([b"RIFF" + struct.pack("<I", len(body)) + body], exif)


def _rebuild_jpeg(content: bytes) -> RepairedFile:
    pieces = [JPEG_START]
    exif = b""
    offset = len(JPEG_START)
    while offset + 4 <= len(content):
        prefix, marker, length = struct.unpack_from(">BBH", content, offset)
        if prefix != 0xFF or marker in (0xFF, JPEG_SCAN_MARKER):
            break
        segment = content[offset : offset + 2 + length]
        if marker not in JPEG_METADATA_MARKERS:
            pieces.append(segment)
        elif segment[4:10] == b"Exif\0\0":
            exif = exif or segment[4:]
        offset += 2 + length
    body = b"".join(pieces) + content[offset:].removesuffix(b"\xff")
    # libjpeg invents the rest of a truncated scan. Its output then depends on the padding.
    return RepairedFile([body + padding + JPEG_END for padding in JPEG_PADDINGS], exif)
