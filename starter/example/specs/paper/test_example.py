import pandas as pd

from harness import Rate, higher


def test_steering_helps(claim):
    """Steered answers are right more often than unsteered ones."""
    trials = pd.read_csv("data/example.csv")
    rates = {name: Rate(rows.correct.sum(), len(rows)) for name, rows in trials.groupby("condition")}
    table = [{"condition": name, "accuracy": rate} for name, rate in rates.items()]
    claim(higher(rates["steered"], rates["unsteered"]), table, label="made up")
