"""The console: static pages that use the public API, as any other client does."""
