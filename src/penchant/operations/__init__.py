"""Looking after a lake from night to night: publishing, retention, freshness and erasure."""
