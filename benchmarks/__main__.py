"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or all of them."""

import importlib
import sys
import traceback
from pathlib import Path

known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No benchmark named {', '.join(unknown)}. Choose from: {', '.join(known)}")
missed, failed = [], []
for name in sys.argv[1:] or known:
    print(f"\n## {name}", flush=True)
    try:
        for result in importlib.import_module(f"benchmarks.bench_{name}").run():
            print(result, flush=True)
            if result.missed:
                missed.append(result.name)
    except (Exception, SystemExit):  # One that lacks its data or browser should not stop the rest.
        traceback.print_exc(limit=-1)
        failed.append(name)
print(f"\nTargets missed: {'; '.join(missed) or 'none'}")
if failed:
    sys.exit(f"These did not finish: {', '.join(failed)}")
