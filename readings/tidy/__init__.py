"""From a file's rows to the tidy table: the steps that need a meter's whole series."""
