"""page.py OUTPUT HTML CSS JS: writes C that holds the monitor's page, with its style and script inside it."""

import sys
from pathlib import Path


def main() -> None:
    output, html, style, script = map(Path, sys.argv[1:])
    page = html.read_bytes().replace(b"/*STYLE*/", style.read_bytes()).replace(b"/*SCRIPT*/", script.read_bytes())
    output.write_text(f"const unsigned char eddy_monitor_page[] = {{{','.join(map(str, page))},0}};\n")


if __name__ == "__main__":
    main()
