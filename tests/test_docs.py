"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
BODY = r"((?:(?!```).*\n)*)```\n"
EXAMPLE = re.compile(rf"^```(dos|c|cpp)\n{BODY}(?:\s*```csv\n{BODY})?", re.MULTILINE)


def examples(*languages):
    return [pytest.param(*found.groups(), id=f"{page.stem}-{number}")
            for page in PAGES for number, found in enumerate(EXAMPLE.finditer(page.read_text()), 1)
            if found[1] in languages and (found[1] == "dos" or "main(" in found[2])]


@pytest.mark.parametrize("language, script, printed", examples("dos"))
def test_a_script_runs_and_prints_what_is_shown(eddy, language, script, printed):
    done = eddy.run(script)
    assert printed is None or done.stdout == printed


@pytest.mark.parametrize("language, source, printed", examples("c", "cpp"))
def test_a_program_compiles(eddy, language, source, printed):
    flags = subprocess.check_output(["pkg-config", "--cflags", "eddy"], text=True,
                                    env={**eddy.env, "PKG_CONFIG_PATH": eddy.build / "meson-uninstalled"}).split()
    compiler = ["cc", "-std=gnu11"] if language == "c" else ["c++", "-std=c++17"]
    subprocess.run([*compiler, "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *flags,
                    eddy.folder / eddy.write(f"example.{language}", source)], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\(([\w./-]+\.\w+|[\w./-]+/)[)#]", page.read_text()):
        assert (page.parent / target).exists(), target
