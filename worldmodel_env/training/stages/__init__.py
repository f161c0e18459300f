"""The training stages of perception, dynamics and heads."""
