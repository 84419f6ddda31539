"""What all routes share: errors, request bodies, field types, pages and access."""
