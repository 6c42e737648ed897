"""Background work: the backup, the PACS outbox, the worklist and USB export."""
