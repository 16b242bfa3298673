"""The file format, which knows records and none of the classes that they stand for."""
