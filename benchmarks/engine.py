"""Tidecast and its peers side by side, each in a process of its own on one core.

python benchmarks/engine.py [W1] [W2] [W3]

The peers are installed in benchmarks/.peers, since vectorbt and PyBroker restrict commercial use.
"""

import json
import os
import subprocess
import sys
import venv
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
PEERS = ["backtrader==1.9.78.123", "vectorbt==1.2.2", "raptorbt==1.2.0", "lib-pybroker==2.0.2"]
THREADS = ["OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"]
# Our interface, its workload, the peers, the target, and how far the final equities may differ.
# Those that size an order at its fill, and not at the close before, drift a little from us over 20,000 fills.
RACES = [
    ("built-in", "W1", ["vectorbt", "raptorbt"], 2, 0.01),
    ("built-in", "W2", ["vectorbt", "raptorbt"], 2, 1e-6),
    ("built-in", "W3", ["vectorbt", "raptorbt"], 2, 0.01),
    ("decide", "W1", ["raptorbt callback"], 2, 0.01),
    ("decide", "W2", ["pybroker"], 10, 0.001),
    ("backtrader", "W1", ["backtrader"], 5, 1e-6),
    ("backtrader", "W2", ["backtrader"], 12, 1e-6),
    ("command", "W2", ["backtrader"], 25, 1e-6),
]


@cache
def peers_python() -> Path:
    python = HERE / ".peers" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(HERE / ".peers", with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True, stderr=subprocess.DEVNULL)
    return python


@cache
def race(python: Path | str, script: str, entrant: str, workload: str) -> tuple[float, float]:
    """Its CPU seconds, and its final equity."""
    name, *options = entrant.split()
    environment = os.environ | {f"{library}_NUM_THREADS": "1" for library in THREADS}
    output = subprocess.check_output([python, HERE / script, name, workload, *options], env=environment, text=True)
    return tuple(json.loads(output.splitlines()[-1]))


def main() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for interface, workload, peers, target, tolerance in RACES:
        if sys.argv[1:] and workload not in sys.argv:
            continue
        seconds, equity = race(sys.executable, "ours.py", interface, workload)
        with_rules, _ = race(sys.executable, "ours.py", f"{interface} cn", workload)
        print(f"{interface}, {workload}: {seconds:.3f} s; {with_rules:.3f} s with the A-share rules. Target {target}x")
        if interface == "built-in" and workload != "W3":
            print(f"  from untidy rows   {race(sys.executable, 'ours.py', 'untidy', workload)[0]:7.3f} s")
        for peer in peers:
            theirs, their_equity = race(peers_python(), "peers.py", peer, workload)
            apart = abs(equity / their_equity - 1)
            print(f"  {peer:18} {theirs:7.3f} s  {theirs / seconds:5.2f}x  equities {apart:.0e} apart", flush=True)
            resizes = (peer, workload) != ("raptorbt", "W2")
            assert apart < tolerance or not resizes, "the equities differ, so this was not the same work"


if __name__ == "__main__":
    main()
