"""Builds untrained dynamics models whose predictions depend on their inputs."""

from dataclasses import replace

import torch

from worldmodel_env.model import WorldModel


def perturb_parameters(module, std=0.1):
    """Freeze `module` and add noise to its parameters, including its zero-initialized output layer."""
    for parameter in module.requires_grad_(False).parameters():
        parameter.add_(std * torch.randn_like(parameter))
    return module


def build_model_with_dynamics(model, settings):
    """Return an untrained model with the architecture of `model` and the dynamics `settings`."""
    architecture = replace(model.card.architecture, dynamics=settings)
    return WorldModel(replace(model.card, architecture=architecture))
