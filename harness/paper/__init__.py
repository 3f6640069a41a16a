"""Ties a manuscript's numbers and sentences to the ledger. It reads no model and no store."""
