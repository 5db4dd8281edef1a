"""What may be shown of a result to those who may not see its cases."""
