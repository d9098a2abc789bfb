"""One file or pipe to events, in its own order. Its content tells what kind of file it is."""

import codecs
import gzip
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BufferedReader
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from stream_hawkes.errors import InputError
from stream_hawkes.formats.cascades import is_cascade, read_cascades
from stream_hawkes.formats.columns import count_beside_post_id, missing_column
from stream_hawkes.formats.decode import EMPTY, Decoder
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.formats.refusals import MAX_LINE_BYTES, MAX_MESSAGE_BYTES
from stream_hawkes.settings.input import InputSettings

Clock = Callable[[], float]

BLOCK_BYTES = 4 << 20
_HEADER_WITHIN_LINES = 50
_SAMPLED_MESSAGES = 1000
_LINE_END = re.compile(rb"\r\n|\n|\r")
_BETWEEN_OBJECTS = re.compile(rb"(?<=\n\})|\n(?=\{)")
_JSON_ARRAY = re.compile(rb"\s*\[\s*(\{|\]|$)")


def read_stream(
    stream: BufferedReader, source: str, settings: InputSettings, now: Clock, live: bool = False
) -> Iterator[Decoded]:
    """With `live`, yield whatever has arrived and do not wait for a full block."""
    try:
        opened: Any = gzip.GzipFile(fileobj=stream) if stream.peek(1)[:1] == b"\x1f" else stream
        if opened.peek(5).startswith(b"PAR1\x15"):
            yield from _read_parquet(opened, opened is stream, source, settings, now)
            return
        read = opened.read1 if live else opened.read
        pieces = iter(lambda: read(BLOCK_BYTES), b"")
        if settings.encoding:
            pieces = (text.encode() for text in codecs.iterdecode(pieces, settings.encoding))
        yield from _read_text(_whole_lines(pieces), source, settings, now)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{source} is a damaged or unfinished gzip file: {error}") from None
    except UnicodeError as error:
        raise InputError(f"{source} is not in --encoding {settings.encoding}: {error}") from None


def _read_parquet(
    stream: Any, is_plain: bool, source: str, settings: InputSettings, now: Clock
) -> Iterator[Decoded]:
    from stream_hawkes.formats.parquet import read_parquet

    if settings.format != "native":
        raise _not_json(source, settings)
    if is_plain and stream.seekable():
        yield from read_parquet(stream, source, settings, now)
        return
    # Parquet is read from its end.
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield from read_parquet(copy, source, settings, now)


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Blocks that end with a line. An endless line is cut, still long enough to be refused."""
    rest = bytearray()
    for piece in pieces:
        # A lone CR ends a line too, but the last byte may be half of a CRLF.
        if end := piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1:
            yield b"".join((rest, memoryview(piece)[:end]))
            rest = bytearray(piece[end:])
        elif len(rest) <= MAX_LINE_BYTES:
            rest += piece
    if rest:
        yield bytes(rest)


def _read_text(
    blocks: Iterator[bytes], source: str, settings: InputSettings, now: Clock
) -> Iterator[Decoded]:
    """Find the first line that shows the kind of file, and hand over to that kind's reader."""
    above: list[bytes] = []
    for block in blocks:
        rest = block if above else block.removeprefix(codecs.BOM_UTF8)
        while rest and len(above) < _HEADER_WITHIN_LINES:
            whole = chain([b"\n".join([*above, rest])], blocks)
            line, rest = (*_LINE_END.split(rest, maxsplit=1), b"")[:2]
            above.append(line)
            is_stray = line.rstrip().endswith(b"]") and rest.lstrip()[:1] not in b"["
            if _JSON_ARRAY.match(line) and not is_stray:
                return _read_json_array(whole, source, settings, now)
            if line.rstrip() == b"{" and rest[:1] in (b" ", b"\t"):
                return _decode_each(_indented_objects(whole), source, settings, now)
            if line.lstrip().startswith(b"{"):
                return _decode_each(map(bytes.splitlines, whole), source, settings, now)
            if is_cascade(line):
                return read_cascades(whole, source, now)
            # Here, so that JSON input never waits for Arrow to load.
            from stream_hawkes.formats.delimited import DelimitedReader, as_header

            if settings.format == "native" and (header := as_header(line, settings)).usable:
                reader = DelimitedReader(header, source, settings)
                return reader.read(chain([rest], blocks), len(above) + 1, now)
        if len(above) >= _HEADER_WITHIN_LINES:
            break
    if len(above) >= _HEADER_WITHIN_LINES or any(map(bytes.strip, above)):
        raise _unrecognised(above, source, settings)
    return iter(())


def _unrecognised(lines: list[bytes], source: str, settings: InputSettings) -> InputError:
    from stream_hawkes.formats.delimited import as_header

    if b"\0" in b"".join(lines)[:1000]:
        return InputError(
            f"Nothing in {source} is usable: it is not UTF-8 text, gzip or Parquet. "
            "Unpack an archive, save a workbook as CSV, or give --encoding utf-16."
        )
    if settings.format != "native":
        return _not_json(source, settings)
    headers = [as_header(line, settings) for line in lines]
    likeliest = max(headers, key=lambda header: (header.matched, len(header.names)))
    return missing_column(likeliest.names, source, settings)


def _not_json(source: str, settings: InputSettings) -> InputError:
    return InputError(
        f"Nothing in {source} is usable: --format {settings.format} takes JSON messages, "
        "and it holds none. A table needs no --format."
    )


def _read_json_array(
    blocks: Iterator[bytes], source: str, settings: InputSettings, now: Clock
) -> Iterator[Decoded]:
    text = bytearray()
    for block in blocks:
        text += block
        if len(text) > MAX_LINE_BYTES:
            raise InputError(
                f"{source} is one JSON array of more than {MAX_LINE_BYTES:,} bytes. "
                "Write one message to a line, as `jq -c '.[]'` does."
            )
    try:
        pages = msgspec.json.Decoder(list[msgspec.Raw]).decode_lines(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{source} starts as a JSON array, but is broken: {error}") from None
    return _decode_each(
        iter([[bytes(item) for page in pages for item in page]]), source, settings, now
    )


def _indented_objects(blocks: Iterator[bytes]) -> Iterator[list[bytes]]:
    """As `jq` prints them. One that never ends is cut, still long enough to be refused."""
    rest = b""
    for block in blocks:
        *objects, rest = _BETWEEN_OBJECTS.split(rest[-2 * MAX_MESSAGE_BYTES :] + block)
        yield [one for one in objects if one.strip()]
    yield [rest]


def _decode_each(
    batches: Iterator[list[bytes]], source: str, settings: InputSettings, now: Clock
) -> Iterator[Decoded]:
    decoder, first = Decoder(settings), 1
    for values in batches:
        if first == 1 and settings.format == "native" and not settings.field:
            _refuse_counted_forwards(values[:_SAMPLED_MESSAGES], source)
        positions = np.arange(first, first + len(values))
        decoded = decoder.decode(values, source, positions, np.full(len(values), now()))
        # A blank line is layout, and not a message.
        del decoded.skipped[EMPTY]
        first += len(values)
        yield decoded


class _Counted(msgspec.Struct):
    post_id: str | int
    count: float
    series_id: Any = None


def _refuse_counted_forwards(values: list[bytes], source: str) -> None:
    for value in (value for value in values if b'"count"' in value):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            message = msgspec.json.decode(value, type=_Counted)
            if message.count > 1 and message.series_id is None:
                raise count_beside_post_id(source)
