"""What the benchmarks measure with. Each module beside this package is a part of `make bench`."""
