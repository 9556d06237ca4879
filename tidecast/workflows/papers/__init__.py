"""The papers' own protocols, and their claims."""
