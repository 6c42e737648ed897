"""The web console, and the chores that run beside it in a process of low priority."""
