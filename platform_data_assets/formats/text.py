"""A text file as blocks of whole UTF-8 lines that end in `\\n`, however it was saved."""

import codecs
import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.compute as pc

from platform_data_assets.formats.reading import MAX_DOCUMENT_BYTES, MAX_LINE_BYTES, Reading

BLOCK_BYTES = 8 << 20
_BINARY_FILES = {
    b"PK\x03\x04": "a workbook or zip",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"PAR1\x15": "Parquet",
}


@contextmanager
def open_bytes(path: Path, reading: Reading) -> Iterator[BinaryIO]:
    """The file's content, unzipped if it is gzip under any name."""
    try:
        with path.open("rb") as file:
            zipped = file.peek(2)[:2] == b"\x1f\x8b"
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if zipped else file
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise reading.broken("the gzip data is cut off or damaged. Copy the file again.") from None
    except OSError as error:
        raise reading.broken(f"cannot be read: {error.strerror or error}.") from None


def blocks(path: Path, reading: Reading) -> Iterator[bytes]:
    rest = b""
    for chunk in _utf8_chunks(path, reading):
        data = rest + chunk
        held = b"\r" if data.endswith(b"\r") else b""
        if b"\r" in data:
            data = data.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = data.rfind(b"\n") + 1
        if (data.find(b"\n") if end else len(data)) > MAX_LINE_BYTES:
            raise reading.broken(f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB.")
        rest = data[end:] + held
        if end:
            yield data[:end]
    # Old DOS programs end a file with Ctrl-Z.
    if rest.rstrip(b"\x1a"):
        yield rest.rstrip(b"\r\x1a") + b"\n"


def lines(path: Path, reading: Reading) -> Iterator[pa.Array]:
    for block in blocks(path, reading):
        yield pc.split_pattern(pa.array([block[:-1]], pa.string()), "\n").flatten()


def document(path: Path, reading: Reading) -> str:
    """All of a file that has to be parsed in one piece."""
    content = bytearray()
    for chunk in _utf8_chunks(path, reading):
        content += chunk
        if len(content) > MAX_DOCUMENT_BYTES:
            limit = MAX_DOCUMENT_BYTES >> 20
            raise reading.broken(f"one document is larger than the limit of {limit} MiB. Use JSON Lines.")
    return content.decode()


def _utf8_chunks(path: Path, reading: Reading) -> Iterator[bytes]:
    with open_bytes(path, reading) as file:
        head = file.read(BLOCK_BYTES)
        charset = _charset(head, reading)
        decoder = codecs.getincrementaldecoder(charset or "utf-8")()
        chunks = chain([head.removeprefix(codecs.BOM_UTF8)], iter(lambda: file.read(BLOCK_BYTES), b""), [b""])
        keeps_ascii = "\\~+".encode(charset or "utf-8") == b"\\~+"
        settled = not keeps_ascii
        for chunk in chunks:
            if keeps_ascii and chunk.isascii() and not decoder.getstate()[0]:
                yield chunk
                continue
            if not settled:
                settled, charset = True, _charset_of_accents(chunk, charset, reading)
                decoder = codecs.getincrementaldecoder(charset)()
            try:
                yield decoder.decode(chunk, final=not chunk).encode()
            except UnicodeError:
                raise reading.unsettled(
                    f"the file is not valid {charset} text. Set `charset` to the one that it was saved "
                    "in, such as cp1252, or save it again as UTF-8."
                ) from None


def _charset(head: bytes, reading: Reading) -> str | None:
    """What the first bytes prove, else what was declared."""
    for start, kind in _BINARY_FILES.items():
        if head.startswith(start):
            raise reading.unsettled(f"this is {kind}, not text. Set `format` to match it.")
    declared, marked = reading.options.charset, json.detect_encoding(head)
    if marked == "utf-8":
        return declared and declared.removesuffix("-sig")
    found = marked.removesuffix("-sig")
    if declared and declared[:5] != found[:5]:
        reading.warnings.append(
            f"{reading.name}: read as {found}, which it is, though `charset` is {declared}."
        )
    return found


def _charset_of_accents(chunk: bytes, declared: str | None, reading: Reading) -> str:
    """The charset, judged on the first bytes that are not ASCII. Other charsets seldom pass for UTF-8."""
    readable = codecs.getincrementaldecoder("utf-8")("replace").decode(chunk)
    broken = readable.count("\ufffd") - chunk.count("\ufffd".encode())
    if declared and declared != "utf-8" and not broken and not readable.isascii():
        raise reading.unsettled(f"the file is UTF-8, but `charset` is {declared}. Set it to UTF-8.")
    accents = len(readable) - len(readable.encode("ascii", "ignore"))
    if not declared and broken > 0.9 * accents:
        reading.warnings.append(f"{reading.name}: not UTF-8, so read as cp1252. Set `charset` to settle it.")
        return "cp1252"
    return declared or "utf-8"
