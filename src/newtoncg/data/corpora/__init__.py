"""Examples and sentence pairs: reading, checking, splitting and summarising them."""
