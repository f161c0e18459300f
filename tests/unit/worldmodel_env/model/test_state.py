import torch

from worldmodel_env.model import Future, State, Transition


def create_state(row_values):
    """Return a state in which every tensor holds `row_values[i]` throughout row i."""
    values = torch.tensor(row_values, dtype=torch.float32)
    return State(values.view(-1, 1, 1).repeat(1, 2, 6), values.view(-1, 1), (values, values.view(-1, 1, 1)))


def assert_rows_equal(state, row_values):
    torch.testing.assert_close(state.tensors, create_state(row_values).tensors)


def test_indexing_selects_rows_of_every_tensor():
    assert_rows_equal(create_state([1, 2, 3])[torch.tensor([2, 0])], [3, 1])


def test_repeat_interleave_keeps_copies_adjacent():
    assert_rows_equal(create_state([1, 2]).repeat_interleave(2), [1, 1, 2, 2])


def test_index_copy_leaves_original_unchanged():
    state = create_state([1, 2, 3])
    assert_rows_equal(state.index_copy(torch.tensor([2, 0]), create_state([7, 8])), [8, 2, 7])
    assert_rows_equal(state, [1, 2, 3])


def test_future_stacks_transitions_along_time():
    first_values = torch.tensor([1.0, 2.0])
    transitions = []
    for values in (first_values, first_values + 2):
        transitions.append(Transition(create_state(values.tolist()), values, 2 * values, 3 * values, 4 * values))
    future = Future.from_transitions(transitions)
    expected = torch.tensor([[1.0, 3.0], [2.0, 4.0]])
    assert future.state is transitions[-1].state
    assert future.slots.shape == (2, 2, 2, 3)
    assert torch.equal(future.reward, expected)
    assert torch.equal(future.terminated, 2 * expected)
    assert torch.equal(future.success, 3 * expected)
    assert torch.equal(future.doubt, 4 * expected)
