"""Feature selectors. `Selector.get_registry()` lists them."""
