"""Every benchmark in turn, which takes over an hour. Each can also be run alone.

pip install -c constraints.txt -e . --group bench && python benchmarks/run.py
"""

import subprocess
import sys
from pathlib import Path

for name in (
    "reading",
    "detection",
    "pipeline",
    "nights",
    "warehouse",
    "simulate",
    "serving",
    "console",
    "starts",
    "gate",
    "segments",
    "outliers",
    "series",
    "selection",
    "recommenders",
    "promotion",
    "years",
    "low_level",
    "methods",
    "interfaces",
):
    print(f"\n# {name}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=False)
