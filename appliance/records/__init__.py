"""The append-only record of exams, in SQLite, with photos as JPEG files beside it."""
