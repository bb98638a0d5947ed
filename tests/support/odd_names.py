"""The program with twins, aliases and hostile names."""

from pathlib import Path

from support import build, source_of

RAW = b'\x1b[2J\x1b]0;x\x07"\n\xff\xc2\x9b\\'
ESCAPED = 'evil_\\x1b[2J\\x1b]0;x\\x07"\\x0a\\xff\\xc2\\x9b\\_escape'


def build_names() -> Path:
    libraries = [build("library.c", "-shared", "-fPIC", f"-DLIBRARY_ENTRY={which}_entry",
                       name=f"lib{which}.so") for which in ("first", "second")]
    program = build("names.c", str(source_of("library.c")), "-DLIBRARY_ENTRY=third_entry",
                    *map(str, libraries))
    image = program.read_bytes()
    if b"X" * len(RAW) in image:
        program.write_bytes(image.replace(b"X" * len(RAW), RAW))
    return program
