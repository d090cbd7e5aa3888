"""Turning a text file's bytes into text."""

import io
from dataclasses import dataclass

import pyarrow as pa
from charset_normalizer import from_bytes

from penchant.intake.files import SourceFile
from penchant.schemas.limits import MOST_ROW_BYTES

SAMPLE_BYTES = 1 << 16
UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"]
CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949"]


@dataclass(frozen=True)
class Text:
    file: SourceFile
    encoding: str
    has_quotes: bool
    ends_with_line_break: bool

    @classmethod
    def of(cls, file: SourceFile) -> "Text":
        """One quick pass over the bytes, which enforces the limits before anything is parsed."""
        size, has_quotes, sample, ending = 0, False, b"", b"\n"
        with open_bytes(file) as stream:
            while block := stream.read(MOST_ROW_BYTES):
                size, ending = size + len(block), (ending + block[-2:])[-2:]
                file.limit_unpacking(size)
                if len(block) == MOST_ROW_BYTES and b"\n" not in block and b"\r" not in block:
                    raise file.refusal(f"a row is over the limit of {MOST_ROW_BYTES:,} bytes.")
                has_quotes = has_quotes or b'"' in block
                if len(sample) < SAMPLE_BYTES and not (block.isascii() and b"\0" not in block):
                    sample += _telling_part(block, is_first=size == len(block))
        encoding = file.source.encoding or _encoding(file, sample)
        return cls(file, encoding, has_quotes, ending.rstrip(b"\0").endswith((b"\n", b"\r")))

    def open(self) -> io.TextIOWrapper:
        encoding = "utf_8_sig" if self.encoding == "utf_8" else self.encoding
        return io.TextIOWrapper(open_bytes(self.file), encoding)


def open_bytes(file: SourceFile) -> pa.NativeFile:
    return pa.input_stream(file.path, compression=file.compression)


def _telling_part(block: bytes, is_first: bool) -> bytes:
    """Whole lines that are not plain ASCII: the others say nothing about the encoding."""
    if block.count(b"\0") > len(block) / 10:  # UTF-16, whose lines don't end at a byte
        return block if is_first else b""
    lines = block.splitlines(keepends=True)[
        not is_first : -1 if len(block) == MOST_ROW_BYTES else None
    ]
    return b"".join(line for line in lines if not line.isascii())


def _encoding(file: SourceFile, sample: bytes) -> str:
    matches = from_bytes(sample, cp_isolation=UNICODE + CODE_PAGES, threshold=1)
    ranked = [
        (name != "utf_8" or b"\0" in sample[:4], round(match.chaos, 2), rank, name)
        for rank, name in enumerate(UNICODE + CODE_PAGES)
        for match in matches
        if name in match.could_be_from_charset
    ]
    if not ranked:
        raise file.refusal(
            f"it is not text. "
            f"Unpack it or save it as CSV; if it is text, set {file.table}.encoding."
        )
    return min(ranked)[-1]
