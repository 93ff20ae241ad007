"""Side-by-side benchmarks. Each `bench_*.py` module has a `run()` that yields results."""
