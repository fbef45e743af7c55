"""What the tests of `dnprof events` share."""
