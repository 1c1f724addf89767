"""Results as terminal text, JSON and pages."""
