"""The experiments of the SlotPi paper. Run them with `python -m benchmarks.slotpi --out DIR`."""
