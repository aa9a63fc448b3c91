"""embed.py ROOT OUTPUT HEADER...: writes C that holds the headers that generated kernels include."""

import os
import sys
from pathlib import Path


def entry(root: Path, header: Path) -> str:
    name = os.path.relpath(header.resolve(), root.resolve()).removeprefix("base/include/")
    lines = ("".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in line)
             for line in header.read_bytes().splitlines())
    return f'{{"{name}",\n' + "".join(f'"{line}\\n"\n' for line in lines) + "},\n"


def main() -> None:
    root, output, *headers = map(Path, sys.argv[1:])
    output.write_text('#include "script/compile/toolchain.h"\n\nconst struct eddy_header eddy_kernel_headers[] = {\n'
                      + "".join(entry(root, header) for header in headers) + "{0}};\n")


if __name__ == "__main__":
    main()
