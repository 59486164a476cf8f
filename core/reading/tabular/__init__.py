"""Layout detection for text files and worksheets."""
