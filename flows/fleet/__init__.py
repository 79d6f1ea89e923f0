"""Jobs in partitions of bounded size, here or on Dask, that resume where they stopped."""
