//! Tables, CSV and JSON.
