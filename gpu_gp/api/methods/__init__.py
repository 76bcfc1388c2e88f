"""Each method of search, as a run sees it: its settings, its search and its conclusion."""
