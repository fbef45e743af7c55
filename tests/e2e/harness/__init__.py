"""Starts real .NET programs and runs dnprof on them, for the tests, the benchmarks and the demo."""
