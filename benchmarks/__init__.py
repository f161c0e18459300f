"""The measurements that the docs report. Run each with `python -m benchmarks.NAME`."""
