"""EPP, ERB and Jinja."""
