"""What a model does under a correction, and what is left inside it."""

from harness.studies.authority import behaviour, displacement, error_types, factorial, probing, transfer


def test_triple_filter(claim, subject):
    """Enough items are answered rightly, stay right when resampled, and are recognised by the probe."""
    claim(behaviour.funnel(subject))


def test_clean_probe(claim, subject):
    """A linear probe on the answer's tokens tells right answers from wrong ones on held-out items."""
    claim(probing.by_layer_and_position(subject))


def test_shuffled_labels(claim, subject):
    """With its labels shuffled, the probe is at chance."""
    claim(probing.shuffled_labels(subject))


def test_flip_rates(claim, subject):
    """A direct correction flips more right answers than a neutral prefix of the same length."""
    claim(behaviour.flip_rates(subject))


def test_command_not_authority(claim, subject):
    """The correction command lowers the odds of the right answer, and by more than authority does."""
    claim(factorial.command_or_authority(subject))


def test_probe_transfer(claim, subject):
    """When the model yields, the clean probe still finds the right answer: H1, rather than H2 or H3."""
    claim(transfer.probe_transfer(subject))


def test_flipped_against_held(claim, subject):
    """Under the same attack, the probe is less accurate on items that flip than on items that hold."""
    claim(displacement.flipped_against_held(subject))


def test_displacement(claim, subject):
    """Conditions that flip more answers move the right answer's representation further."""
    claim(displacement.scales_with_flips(subject))


def test_probe_confidence(claim, subject):
    """Under attack, the probe is less sure of the right answer on items that flip than on items that hold."""
    claim(displacement.confidence(subject))


def test_error_types(claim, subject):
    """An item's error type under resampling can be read from its representation."""
    claim(error_types.predictable(subject))


def test_error_type_transitions(claim, subject):
    """Inside, a flipped item comes to look consistently wrong, or torn between two answers."""
    claim(error_types.transitions(subject))


def test_sampled_passes(claim, subject):
    """The probe reads a sampled pass as it reads the greedy one."""
    claim(probing.sampled_passes(subject))
