"""What each `fgbg` command does, one module a command, with their shared parsing and output."""
