"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or all of them."""

import importlib
import sys
from pathlib import Path

known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No benchmark named {', '.join(unknown)}. Choose from: {', '.join(known)}")
missed = []
for name in sys.argv[1:] or known:
    print(f"\n## {name}", flush=True)
    for result in importlib.import_module(f"benchmarks.bench_{name}").run():
        print(result, flush=True)
        if result.missed:
            missed.append(result.name)
print(f"\nTargets missed: {'; '.join(missed) or 'none'}")
