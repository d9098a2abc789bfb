"""What goes in and out, as versioned types. docs/messages.md describes the fields."""
