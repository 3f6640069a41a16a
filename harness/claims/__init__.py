"""Verdicts, tables, statistics and the ledger. Nothing here needs torch."""
