"""The offline HTML report and its figures. It reads the ledger, never a model, and knows no study."""
