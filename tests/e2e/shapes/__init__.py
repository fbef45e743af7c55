"""Every verb, tried on the program in tests/portable wherever and however that runs."""
