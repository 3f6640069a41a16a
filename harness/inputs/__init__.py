"""Files and data sets that users bring, read into rows and questions. Imports no torch."""
