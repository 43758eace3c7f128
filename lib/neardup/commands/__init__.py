"""One file a command: read the files, run the job, publish, and tell the user."""
