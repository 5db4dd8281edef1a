"""The tables of cases and lesions: from cells to typed and checked rows."""
