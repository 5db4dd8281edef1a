"""Each metric once, as a function of outcomes and case weights. Knows no file and no track."""
