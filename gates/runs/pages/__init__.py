"""What the run pages show, worked out for the views."""
