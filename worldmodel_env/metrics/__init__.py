"""Evaluation metrics for segmentation, prediction, rewards and terminations."""
