"""The entry point and the execution context that all stages share."""
