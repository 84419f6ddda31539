"""The letters for all declines of a batch, as a job."""
