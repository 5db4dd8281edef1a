"""What goes into a manuscript: tables, figures and a methods paragraph."""
