"""One module for each kind of outside file. Each recognises its files, and fills a Draft."""
