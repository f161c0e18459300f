"""Simplifies visual meshes. In a software renderer, subpixel triangles take most of the time."""

import copy
from pathlib import Path
from typing import Any

import numpy as np

STL_HEADER_BYTES = 80
STL_COUNT_BYTES = 4
STL_FACE_DTYPE = np.dtype([("normal", "<f4", 3), ("vertices", "<f4", (3, 3)), ("attributes", "<u2")])


def simplify_mesh(vertices: np.ndarray, faces: np.ndarray, cell_size: float) -> tuple[np.ndarray, np.ndarray]:
    """Simplify a triangle mesh by vertex clustering: merge the vertices in each cell of a grid.

    Args:
        vertices: Positions, shape (num_vertices, 3).
        faces: Indices into `vertices`, shape (num_faces, 3).
        cell_size: Side length of a cubic cell, in the units of `vertices`.

    Returns:
        The nondegenerate faces as indices into `vertices`, shape (num_kept, 3), and their row
        indices in `faces`, shape (num_kept,).
    """
    cells = np.floor(vertices / cell_size)
    _, first_vertex_by_cell, cell_by_vertex = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    merged_faces = first_vertex_by_cell[cell_by_vertex[faces]]
    has_distinct_vertices = (merged_faces != np.roll(merged_faces, 1, axis=1)).all(axis=1)
    kept_indices = np.flatnonzero(has_distinct_vertices)
    return merged_faces[kept_indices], kept_indices


def simplify_stl_file(input_path: Path, output_path: Path, cell_size: float) -> None:
    """Write a simplified copy of a binary STL file. `cell_size` is in the file's units."""
    records = np.fromfile(input_path, STL_FACE_DTYPE, offset=STL_HEADER_BYTES + STL_COUNT_BYTES)
    vertices = records["vertices"].reshape(-1, 3)
    faces = np.arange(len(vertices)).reshape(-1, 3)
    kept_faces, kept_indices = simplify_mesh(vertices, faces, cell_size)
    records = records[kept_indices]
    records["vertices"] = vertices[kept_faces]
    header = bytes(STL_HEADER_BYTES) + len(records).to_bytes(STL_COUNT_BYTES, "little")
    output_path.write_bytes(header + records.tobytes())


def simplify_mujoco_model(model: Any, cell_size: float) -> Any:
    """Return a copy of an `MjModel` with simplified meshes, for rendering. `cell_size` is in meters."""
    model = copy.copy(model)
    for mesh_index in range(model.nmesh):
        first_vertex = model.mesh_vertadr[mesh_index]
        first_face = model.mesh_faceadr[mesh_index]
        vertices = model.mesh_vert[first_vertex : first_vertex + model.mesh_vertnum[mesh_index]]
        faces = model.mesh_face[first_face : first_face + model.mesh_facenum[mesh_index]]
        kept_faces, kept_indices = simplify_mesh(vertices, faces, cell_size)

        rows = slice(first_face, first_face + len(kept_faces))
        model.mesh_facenum[mesh_index] = len(kept_faces)
        model.mesh_face[rows] = kept_faces
        for face_attributes in (model.mesh_facenormal, model.mesh_facetexcoord):
            face_attributes[rows] = face_attributes[first_face + kept_indices]
    return model
