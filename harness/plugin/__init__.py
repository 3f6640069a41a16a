"""The pytest plugin: the only part of paperspec that knows pytest."""
