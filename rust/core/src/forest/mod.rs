//! Decision trees over channel features.
