"""The steps of a run on a folder of Parquet files that is too large for memory."""
