"""What a person starts from: templates to fill in, and a new task's rule file and cases."""
