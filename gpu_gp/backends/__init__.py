"""Programs and cases in, error counts or outputs out. A backend knows no search method."""
