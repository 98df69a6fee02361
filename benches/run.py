"""Every benchmark, each in a process of its own: `run.py [speed | quality | NAME...]`.

The corpora are looked for in the folder that NLUDIV_CORPORA names. Inputs are made once, in benches/work.
"""

import subprocess
import sys

from common import HERE

SUITES = {
    "speed": [
        "pipeline",
        "commands",
        "risk_speed",
        "chats",
        "shapes",
        "kernels",
        "kernels --seed=1",
        "kernels --other",
        "readers",
        "awkward_files",
        "dialogue_logs 0.5",
        "engagement_speed",
        "spark_scale",
        "review",
    ],
    "quality": [
        "risk_quality",
        "real_guesses",
        "diversity",
        "calls",
        "quality",
        "engagement_quality",
        "sampling",
        "comparing",
        "calibration",
        "masking",
    ],
}

if __name__ == "__main__":
    for wanted in sys.argv[1:] or SUITES:
        for name, *arguments in map(str.split, SUITES.get(wanted, [wanted])):
            subprocess.run([sys.executable, HERE / f"{name}.py", *arguments], check=True)
