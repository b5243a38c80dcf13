"""The files that users write and read: data, and a schedule with its record."""
