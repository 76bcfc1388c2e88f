"""Programs as arrays: postfix trees, their text, and the packed form that backends run."""
