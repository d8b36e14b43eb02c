"""What `haarvest blur` does: search for recall, carry boxes through time, and write the copies and the sheet."""
