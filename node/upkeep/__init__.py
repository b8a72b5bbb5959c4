"""Verifying, backing up and thinning out the archive."""
