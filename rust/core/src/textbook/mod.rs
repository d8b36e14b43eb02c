//! Haar features on plain intensity, as the classic methods have them.
