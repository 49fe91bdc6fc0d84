"""The statistics, written against blocks and blind to files and schedulers."""
