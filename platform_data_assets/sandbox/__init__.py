"""A made-up tenant and Tableau site on loopback, for the demo, the tests and the benchmarks."""
