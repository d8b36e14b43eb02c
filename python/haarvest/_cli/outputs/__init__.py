"""What `haarvest detect` writes, and the journal from which it resumes."""
