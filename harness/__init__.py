"""paperspec: a paper's findings as pytest specs."""
