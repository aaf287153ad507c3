"""The log that an arbiter keeps, as a bag of standard messages. docs/log.md gives the format."""
