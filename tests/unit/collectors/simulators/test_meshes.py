import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from collectors.simulators.meshes import STL_FACE_DTYPE, simplify_mesh, simplify_stl_file

# The last vertex is in the same unit cell as the second.
VERTICES = np.array([[0.5, 0.5, 0.5], [1.5, 0.5, 0.5], [0.5, 1.5, 0.5], [1.6, 0.6, 0.5]], np.float32)
FACES = np.array([[0, 1, 3], [0, 3, 2]])


def test_vertices_of_one_cell_are_merged_and_degenerate_faces_are_removed():
    faces, kept_indices = simplify_mesh(VERTICES, FACES, cell_size=1.0)
    assert faces.tolist() == [[0, 1, 2]]
    assert kept_indices.tolist() == [1]


def test_small_cells_keep_the_mesh():
    faces, _ = simplify_mesh(VERTICES, FACES, cell_size=0.01)
    np.testing.assert_array_equal(faces, FACES)


@given(seed=st.integers(0, 1000), cell_size=st.floats(0.05, 0.5))
def test_vertices_move_by_less_than_one_cell(seed, cell_size):
    rng = np.random.default_rng(seed)
    vertices = rng.random((60, 3))
    original_faces = rng.integers(60, size=(100, 3))
    faces, kept_indices = simplify_mesh(vertices, original_faces, cell_size)
    assert np.abs(vertices[faces] - vertices[original_faces[kept_indices]]).max() < cell_size


def test_simplified_stl_file_has_a_consistent_face_count_and_keeps_normals(tmp_path):
    records = np.zeros(2, STL_FACE_DTYPE)
    records["vertices"] = VERTICES[FACES]
    records["normal"] = [[0, 0, -1], [0, 0, 1]]
    (tmp_path / "input.stl").write_bytes(bytes(80) + (2).to_bytes(4, "little") + records.tobytes())

    simplify_stl_file(tmp_path / "input.stl", tmp_path / "output.stl", cell_size=1.0)

    contents = (tmp_path / "output.stl").read_bytes()
    simplified = np.frombuffer(contents, STL_FACE_DTYPE, offset=84)
    assert int.from_bytes(contents[80:84], "little") == 1
    np.testing.assert_array_equal(simplified["vertices"], [VERTICES[:3]])
    assert simplified["normal"].tolist() == [[0, 0, 1]]
