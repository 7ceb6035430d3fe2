"""Episodes that an expert played: record them, read them, and hand them out in batches."""
