"""What a background writer could not send, on disk. `clients/typescript/spool` reads and writes the same files."""
