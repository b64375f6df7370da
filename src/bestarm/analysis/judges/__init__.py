"""Each way to test a pair of arms, with the range that agrees with that test."""
