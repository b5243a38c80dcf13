"""What the workflow's scripts call: configuration, storage, and the tables between the stages."""
