"""The command line: words in, text out. Only this package prints."""
