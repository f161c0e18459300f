import pytest
import torch

from benchmarks.slotpi.questions import sample_balanced_questions, sample_multiple_choice_questions

LABELS = torch.rand(200, 6, generator=torch.Generator().manual_seed(0)) < torch.linspace(0.1, 0.7, 6)


@pytest.mark.parametrize("sample_questions", [sample_balanced_questions, sample_multiple_choice_questions])
def test_positives_and_negatives_are_correct_and_equally_many(sample_questions):
    positives, negatives = sample_questions(LABELS)
    assert LABELS[*positives.T].all()
    assert not LABELS[*negatives.T].any()
    assert len(positives) == len(negatives)
    assert len(positives) > 200


def test_balanced_questions_are_balanced_for_each_pair():
    positives, negatives = sample_balanced_questions(LABELS)
    assert torch.equal(positives[:, 1], negatives[:, 1])


def test_options_of_a_multiple_choice_question_share_a_clip():
    positives, negatives = sample_multiple_choice_questions(LABELS)
    assert torch.equal(positives[:, 0], negatives[:, 0])
