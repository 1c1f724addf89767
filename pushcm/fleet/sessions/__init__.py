"""The controller's side of the conversation with each host's applier."""
