"""The archive: a Parquet file of frames, with the model that decodes them."""
