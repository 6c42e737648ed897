"""The room's words in other languages, and fonts for other scripts."""
