//! The pages of the report and the viewer.
