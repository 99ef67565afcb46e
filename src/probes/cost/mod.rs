//! What one read costs.
