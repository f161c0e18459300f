"""Finds the number of objects and their prototype features, which supervise the slot attention.

A patch is modeled as an alpha blend of the background features and one prototype. The search is
greedy, because random initial prototypes often split one object by shading and merge two others.
"""

import torch
from torch import Tensor
from torch.nn import functional

from worldmodel_env.perception.features import COLOR_CHANNELS

MAX_SEARCH_PATCHES = 6000
NUM_CANDIDATES = 24
NUM_REFINEMENT_STEPS = 8
MIN_MERGE_ADJACENCY = 0.35
"""A prototype merges into one of larger area if more than this fraction of its patches touch that one's."""
MAX_MERGE_CHROMA_DISTANCE = 0.3
"""Merging also requires a chroma distance below this value, for colors in [-1, 1]."""
MAX_RESIDUAL_FRACTION = 0.4
"""A patch is background if its best blend leaves this fraction of its squared distance from the background."""


def find_prototypes(features: Tensor, background_features: Tensor, max_prototypes: int, color_weight: float) -> Tensor:
    """Fit prototypes to the foreground patches, and group them by object.

    Args:
        features: Shape (frames, patches, channels).
        background_features: Shape (patches, channels).
        max_prototypes: Number of prototypes to fit, which bounds the number of objects.
        color_weight: Scale of the color channels of the features, or 0 if there are none.

    Returns:
        Shape (objects, prototypes, channels), in order of decreasing area of the largest
        prototype. An object with fewer prototypes than another repeats its prototypes.
    """
    squared_distances = (features - background_features).square().sum(-1)
    is_foreground = squared_distances >= squared_distances.mean()
    patches = features[is_foreground]
    backgrounds = background_features.expand_as(features)[is_foreground]
    sample_indices = torch.randperm(len(patches))[:MAX_SEARCH_PATCHES]
    prototypes = _search_prototypes(patches[sample_indices], backgrounds[sample_indices], max_prototypes)

    _, errors = _fit_blends(patches, backgrounds, prototypes)
    assignments = features.new_zeros(*is_foreground.shape, max_prototypes)
    assignments[is_foreground] = functional.one_hot(errors.argmin(1), max_prototypes).float()
    groups = _group_prototypes(assignments, _compare_hues(prototypes, color_weight))
    max_group_size = max(len(group) for group in groups)
    padded_groups = [(group * max_group_size)[:max_group_size] for group in groups]
    return prototypes[torch.tensor(padded_groups)]


def compute_attention_targets(features: Tensor, background_features: Tensor, prototypes: Tensor) -> Tensor:
    """Estimate the fraction of each patch that the background and each object cover.

    A patch is assigned to at most one object, since small fractions all over a large object
    would displace the centroid of a small one.

    Args:
        features: Shape (frames, patches, channels).
        background_features: Shape (patches, channels).
        prototypes: Shape (objects, prototypes, channels).

    Returns:
        Shape (frames, 1 + objects, patches), which sums to 1 over axis 1. The background is first.
    """
    num_objects, num_prototypes, _ = prototypes.shape
    patches = features.flatten(0, 1)
    backgrounds = background_features.repeat(len(features), 1)
    alphas, errors = _fit_blends(patches, backgrounds, prototypes.flatten(0, 1))
    min_errors, prototype_indices = errors.min(1, keepdim=True)
    background_errors = (patches - backgrounds).square().sum(1, keepdim=True)
    is_explained = min_errors < MAX_RESIDUAL_FRACTION * background_errors
    coverage = torch.where(is_explained, alphas.gather(1, prototype_indices), 0.0)
    object_indices = prototype_indices // num_prototypes
    object_coverage = coverage.new_zeros(len(patches), num_objects).scatter(1, object_indices, coverage)
    return torch.cat([1 - coverage, object_coverage], 1).unflatten(0, features.shape[:2]).mT


def _fit_blends(patches: Tensor, backgrounds: Tensor, prototypes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the least-squares alpha in [0, 1] and its squared error, both (patches, prototypes)."""
    offsets = patches - backgrounds
    dot_products = offsets @ prototypes.T - (offsets * backgrounds).sum(-1, keepdim=True)
    squared_norms = torch.cdist(backgrounds, prototypes).square().clamp(min=1e-6)
    alphas = (dot_products / squared_norms).clamp(0, 1)
    errors = offsets.square().sum(-1, keepdim=True) - 2 * alphas * dot_products + alphas**2 * squared_norms
    return alphas, errors.clamp(min=0)


def _refine_prototypes(patches: Tensor, backgrounds: Tensor, prototypes: Tensor) -> Tensor:
    """Alternate between assigning patches and fitting prototypes by least squares, as in k-means."""
    for _ in range(NUM_REFINEMENT_STEPS):
        alphas, errors = _fit_blends(patches, backgrounds, prototypes)
        alphas = alphas * functional.one_hot(errors.argmin(1), len(prototypes))
        weights = alphas.square().sum(0)[:, None]
        weighted_sums = alphas.T @ (patches - backgrounds) + alphas.square().T @ backgrounds
        prototypes = torch.where(weights > 1e-6, weighted_sums / weights.clamp(min=1e-6), prototypes)
    return prototypes


def _search_prototypes(patches: Tensor, backgrounds: Tensor, num_prototypes: int) -> Tensor:
    """Add one prototype at a time, from candidates that are sampled by error as in greedy k-means++."""
    prototypes = patches[:0]
    patch_errors = (patches - backgrounds).square().sum(-1)
    for _ in range(num_prototypes):
        candidate_indices = torch.multinomial(patch_errors.cpu() + 1e-9, NUM_CANDIDATES, replacement=True)
        solutions = []
        solution_errors = []
        for candidate in patches[candidate_indices]:
            solution = _refine_prototypes(patches, backgrounds, torch.cat([prototypes, candidate[None]]))
            _, errors = _fit_blends(patches, backgrounds, solution)
            solutions.append(solution)
            solution_errors.append(errors.amin(1))
        best_index = int(torch.stack(solution_errors).sum(1).argmin())
        prototypes = solutions[best_index]
        patch_errors = solution_errors[best_index]
    return prototypes


def _group_prototypes(assignments: Tensor, has_same_hue: Tensor) -> list[list[int]]:
    """Merge each prototype into an adjacent, larger one of the same hue, such as its lit side.

    Args:
        assignments: One-hot, or zero for the background. Shape (frames, patches, prototypes).
        has_same_hue: Shape (prototypes, prototypes).

    Returns:
        The prototype indices of each object.
    """
    adjacency = _compute_adjacency(assignments)
    areas = assignments.sum((0, 1))
    can_merge = (adjacency > MIN_MERGE_ADJACENCY) & (areas[None] > areas[:, None]) & has_same_hue
    merge_targets = torch.where(can_merge, adjacency, 0.0).argmax(1).tolist()
    num_used_prototypes = max(1, int(areas.count_nonzero()))
    root_indices: dict[int, int] = {}
    groups: dict[int, list[int]] = {}
    for index in areas.argsort(descending=True)[:num_used_prototypes].tolist():
        root_indices[index] = root_indices[merge_targets[index]] if can_merge[index].any() else index
        groups.setdefault(root_indices[index], []).append(index)
    return list(groups.values())


def _compute_adjacency(assignments: Tensor) -> Tensor:
    """Return at [i, j] the fraction of the patches of prototype i that touch a patch of prototype j."""
    grid_size = round(assignments.shape[1] ** 0.5)
    masks = assignments.transpose(1, 2).unflatten(2, (grid_size, grid_size))
    dilated_masks = functional.max_pool2d(masks, kernel_size=3, stride=1, padding=1)
    areas = masks.sum((0, 2, 3))
    return torch.einsum("fiyx,fjyx->ij", masks, dilated_masks) / areas[:, None].clamp(min=1)


def _compare_hues(prototypes: Tensor, color_weight: float) -> Tensor:
    """Return at [i, j] whether prototype i could be prototype j under other lighting.

    Without color channels, every pair could.
    """
    color_scale = 0 if color_weight == 0 else 1 / color_weight
    colors = prototypes[:, COLOR_CHANNELS] * color_scale
    chroma = colors - colors.mean(1, keepdim=True)
    gains = (chroma @ chroma.T / (chroma.square().sum(1) + 0.01)).clamp(min=0.5)
    return (chroma[:, None] - gains[..., None] * chroma).norm(dim=-1) < MAX_MERGE_CHROMA_DISTANCE
