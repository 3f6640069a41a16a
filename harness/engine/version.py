"""The version of what the engine computes, which stored results are keyed on.

Raise it when the same call would give other tokens or activations, beyond floating-point noise. A
speed-up leaves it alone. The golden tests in tests/engine hold each version's results.
"""

VERSION = 1
