"""Parameters in, fitted attributes out."""
