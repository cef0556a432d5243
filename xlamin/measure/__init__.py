"""Times and profiles programs in workers, and judges the samples."""
