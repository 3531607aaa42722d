"""What compiles a lowered module."""
