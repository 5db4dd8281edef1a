"""FIT: telling a good prediction in another convention from a bad one."""
