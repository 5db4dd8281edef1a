"""The evaluation repository. The only code that knows Git and DVC."""
