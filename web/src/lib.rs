//! The pages of the report and the viewer, as `build.rs` bundles them.

pub const REPORT_SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/report.js"));
pub const REPORT_STYLE: &str = include_str!(concat!(env!("OUT_DIR"), "/report.css"));

/// It loads the other two as `viewer.js` and `viewer.css`.
pub const VIEWER_PAGE: &str = include_str!("viewer/page.html");
pub const VIEWER_SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/viewer.js"));
pub const VIEWER_STYLE: &str = include_str!(concat!(env!("OUT_DIR"), "/viewer.css"));
