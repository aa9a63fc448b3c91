"""Computes a factor over history, plots it in trend.png, and then follows it live.

usage: trend.py [PATH OF THE eddy PROGRAM]
"""

import subprocess
import sys
import tempfile
from os import environ
from pathlib import Path

import eddy
import numpy as np
import pandas as pd

SCRIPT = Path(__file__).with_name("trend.dos")
TICKS = 1000

random = np.random.default_rng(7)
history = pd.DataFrame({"time": pd.date_range("2024-03-01 09:30", periods=TICKS, freq="s"),
                        "sym": random.choice(["AAPL", "MSFT"], TICKS),
                        "price": 100 + random.normal(0, 0.05, TICKS).cumsum()})

past = eddy.run(SCRIPT.read_text() + "ticks.append!(history); trends", tables={"history": history}).to_pandas()
past.pivot(index="time", columns="sym", values="trend").ffill().plot(ylabel="trend").figure.savefig("trend.png")

with tempfile.TemporaryDirectory(dir="/dev/shm") as namespace, tempfile.TemporaryDirectory() as data:
    environ.update(EDDY_DIR=namespace, EDDY_DATA=data)
    command = [sys.argv[1] if sys.argv[1:] else "eddy", "agent", str(SCRIPT)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as agent:
        try:
            assert agent.stdout and "ready" in agent.stdout.readline()
            live: list[float] = []
            with eddy.subscribe("trends") as trends:
                eddy.publish("ticks", history)  # a feed handler's work
                while len(live) < TICKS:
                    live.extend(trends.read(timeout=10)["trend"])
        finally:
            agent.terminate()
print("live", "equals" if np.array_equal(live, past["trend"], equal_nan=True) else "differs from",
      f"history on {TICKS} ticks")
