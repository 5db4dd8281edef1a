"""Reading and writing files: masks, tables, documents and archives."""
