"""The experiments of the COMPAS paper. Run them with `python -m benchmarks.compas --out DIR`."""
