"""Speed ratios, each measured within one run. See docs/performance.md."""
