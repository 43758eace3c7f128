"""`explain`: why one row was kept or dropped, or why two did or did not match."""
