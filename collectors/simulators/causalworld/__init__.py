"""CausalWorld's Push and Reach tasks."""
