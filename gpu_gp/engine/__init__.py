"""The generation loop, its stop rules and its history. It knows no method and no backend."""
