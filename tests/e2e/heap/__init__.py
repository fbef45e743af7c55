"""What the tests of heap snapshots share."""
