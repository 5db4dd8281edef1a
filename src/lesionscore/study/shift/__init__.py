"""One model on other devices, on perturbed copies and in later months (SHIFT)."""
