"""Each metric once, with its name, unit, direction and partner. It knows no file and no track."""
