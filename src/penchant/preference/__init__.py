"""Which categories each user likes, and how sure that is."""
