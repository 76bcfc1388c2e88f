"""Programs as text: parsing and printing."""
