"""The patients that are resampled, and the subgroups that are reported."""
