"""Fast, seeded worlds that need nothing installed or started."""
