"""The stages of `dvc.yaml`, one module for each, and the records that they hand on."""
