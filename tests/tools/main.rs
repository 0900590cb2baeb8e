//! ioquery against blktrace's own programs, fio and a browser. These tests need no root.

mod export;
mod import_cases;
mod report;
