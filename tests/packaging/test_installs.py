"""Each way to install Eddy runs the main job outside the checkout: a feed, a compiled factor and a strategy."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PIPELINE = """
share streamTable(1:0, `sym`price, [SYMBOL, DOUBLE]) as ticks
share streamTable(1:0, `sym`mean, [SYMBOL, DOUBLE]) as signals
engine = createReactiveStateEngine(`mean, <mavg(price, 2)>, ticks, signals, `sym)
subscribeTable(tableName="ticks", actionName="mean", handler=engine, msgAsTable=true)
"""
PYTHON_JOB = "import eddy; print(eddy.__file__, eddy.run('exec mavg(x, 2) from t', {'t': {'x': [1.0, 2.0]}})[1])"


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def only(prefix, pattern):
    [found] = prefix.rglob(pattern)
    return found


def copy_of_sources(folder):
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", "build-*", ".*", "__pycache__"))
    return folder


def run_main_job(eddy, program, clients):
    eddy.env.update(EDDY_EXECUTOR="compiled", XDG_CACHE_HOME=str(eddy.folder / "cache"))
    script = eddy.write("mean.dos", PIPELINE)
    assert "kernel: compiled" in call(program, "explain", script, cwd=eddy.folder, env=eddy.env)
    assert "ready" in eddy.spawn(program, "agent", script).stdout.readline()
    call(clients / "feed", env=eddy.env)
    assert call(clients / "strategy", env=eddy.env) == "AAPL nan\nAAPL 1.5\nAAPL 2.5\n"


def assert_stands_alone(*files):
    for file in files:
        assert str(ROOT) not in call("readelf", "--dynamic", file)


def test_a_moved_prefix_serves_pkg_config(eddy):
    call("meson", "install", "-C", eddy.build, "--no-rebuild", "--destdir", eddy.folder / "staged")
    prefix = only(eddy.folder / "staged", "bin").parent.rename(eddy.folder / "moved")
    flags = call("pkg-config", "--cflags", "--libs", "eddy",
                 env={**os.environ, "PKG_CONFIG_PATH": str(only(prefix, "pkgconfig"))}).split()
    call("cc", HERE / "feed.c", "-o", eddy.folder / "feed", *flags)
    call("c++", "-std=c++17", HERE / "strategy.cpp", "-o", eddy.folder / "strategy", *flags)
    for example in ("feed", "strategy"):
        call("cc", ROOT / "examples" / f"{example}.c", "-o", eddy.folder / "example", *flags, "-lm")
    assert_stands_alone(prefix / "bin/eddy", eddy.folder / "feed")
    run_main_job(eddy, prefix / "bin/eddy", eddy.folder)

    library = only(prefix, "libeddy.so")
    assert "[libeddy.so.1]" in call("readelf", "--dynamic", library)
    exported = call("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert "eddy_pub_open" in exported and all(name.startswith("eddy_") for name in exported)


def assert_names_what_it_loads(package, program):
    """dpkg-shlibdeps sees only the libraries that are linked."""
    named = re.split(r"[\s,]+", call("dpkg-deb", "--field", package, "Depends", "Recommends", "Suggests"))
    linked = call("readelf", "--dynamic", program)
    sonames = re.findall(r"lib[a-z]+\.so[.0-9]+(?=\0)", program.read_text(encoding="latin-1"))
    loaded = {soname for soname in sonames if soname not in linked}
    assert "libmicrohttpd.so.12" in loaded
    for soname in loaded:
        assert call("dpkg-query", "--search", f"*/{soname}").partition(":")[0] in named


def test_debian_packages_serve_cmake(eddy):
    root = eddy.folder / "root"
    packages = call(ROOT / "packaging/debs.sh", eddy.build).split()
    for package in packages:
        assert re.search(r"Depends: .*lib", call("dpkg-deb", "--info", package))
        call("dpkg-deb", "--extract", package, root)
    assert_names_what_it_loads(packages[0], root / "usr/bin/eddy")
    for name in ("eddy.1.gz", "_eddy", "eddy@.service", "eddy.hpp", "libeddy.a"):
        assert only(root, name).stat().st_size > 0
    project = shutil.copytree(HERE, eddy.folder / "project")
    call("cmake", "-S", project, "-B", project / "out", f"-DCMAKE_PREFIX_PATH={root}/usr")
    call("cmake", "--build", project / "out")
    run_main_job(eddy, root / "usr/bin/eddy", project / "out")


def test_a_meson_project_has_it_as_a_subproject(eddy):
    project = shutil.copytree(HERE, eddy.folder / "project")
    (project / "client.meson").rename(project / "meson.build")
    copy_of_sources(project / "subprojects/eddy")
    call("meson", "setup", project / "out", project, "--force-fallback-for=eddy")
    call("ninja", "-C", project / "out", "feed", "strategy")
    run_main_job(eddy, eddy.program, project / "out")


def test_pip_installs_from_git_and_from_the_wheel_that_it_built(eddy):
    sources = copy_of_sources(eddy.folder / "sources")
    call("git", "init", "--quiet", cwd=sources)
    call("git", "add", "--all", cwd=sources)
    call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "all", cwd=sources)
    call(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", eddy.folder / "venv")
    python = eddy.folder / "venv/bin/python"
    # Unoptimised, to be quick; offline, so the system's numpy and build tools serve.
    call(python, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "--wheel-dir", eddy.folder,
         "--config-settings=setup-args=-Doptimization=0", f"git+file://{sources}")
    shutil.rmtree(sources)
    call(python, "-m", "pip", "install", "--no-index", only(eddy.folder, "eddy-*.whl"))
    done = subprocess.run([python, "-c", PYTHON_JOB], cwd=eddy.folder, env={**eddy.env, "EDDY_EXECUTOR": "compiled"},
                          capture_output=True, text=True)
    assert re.fullmatch(rf"{eddy.folder}/venv/\S+ 1.5\n", done.stdout) and done.stderr == ""


@pytest.mark.parametrize("words, offered", [("ag", "agent"), ("run --fo", "--format"), ("sub ti", "ticks")])
def test_bash_completes_commands_options_and_tables(eddy, words, offered):
    assert "ready" in eddy.spawn(eddy.program, "agent", eddy.write("mean.dos", PIPELINE)).stdout.readline()
    script = f'source "$1"; COMP_WORDS=("$2" {words}); COMP_CWORD={len(words.split())}; _eddy; echo "${{COMPREPLY[@]}}"'
    choices = call("bash", "-c", script, "bash", ROOT / "packaging/eddy.bash", eddy.program, env=eddy.env)
    assert choices.split() == [offered]
