"""Making programs smaller without changing their answers."""
