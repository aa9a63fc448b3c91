"""The built program. $EDDY_BUILD names the build folder."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("EDDY_BUILD", ROOT / "build")).resolve()


class Eddy:
    """The built program, with a namespace, a data folder and a working folder of its own."""

    root = ROOT
    build = BUILD
    program = BUILD / "eddy"

    def __init__(self, folder, namespace):
        self.folder = folder
        self.namespace = namespace
        self.env = dict(os.environ, EDDY_DIR=str(namespace), EDDY_DATA=str(folder / "data"),
                        XDG_CACHE_HOME=str(BUILD / "cache"))
        self.started = []

    def __call__(self, *args, status=0, env=None, timeout=60, **options):
        done = subprocess.run([self.program, *map(str, args)], cwd=self.folder, env={**self.env, **(env or {})},
                              capture_output=True, text=True, timeout=timeout, **options)
        assert done.returncode == status, done.stderr
        return done

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def run(self, script, **options):
        """Runs a script's text with CSV output."""
        return self("run", "--format", "csv", self.write("script.dos", script), **options)

    def spawn(self, *command, **options):
        """Starts any program in the background. It is ended with the test."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": self.env, **options}
        self.started.append(subprocess.Popen(list(map(str, command)), cwd=self.folder, **options))
        return self.started[-1]

    def close(self):
        for process in self.started:
            process.terminate()
        for process in self.started:
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
