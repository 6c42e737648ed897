"""Messages between the live process and the others, and what a person tells the box."""
