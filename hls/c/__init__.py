"""The meter's side as C99."""
