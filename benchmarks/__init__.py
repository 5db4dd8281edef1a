"""Speed, memory and coverage measurements.

Run `make benchmarks`, or `python -m benchmarks NAME...`.
"""
