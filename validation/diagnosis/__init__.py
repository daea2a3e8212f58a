"""Where the slip in a wrong claim is, and how much it matters."""
