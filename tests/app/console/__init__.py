"""The tests of the console. They are a package, so that they share one browser."""
