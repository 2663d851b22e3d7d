"""Two example providers for treetop."""
