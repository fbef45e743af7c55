"""Made-up profiles, and the browser that reads the page."""
