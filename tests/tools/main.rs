//! ioquery against blktrace's own programs, fio, a browser and a mock of S3. These tests need no root.

mod capture_times;
mod export;
mod foreign_files;
mod import_cases;
mod mock_s3;
mod records;
mod report;
mod s3;
mod text_captures;
mod text_cases;
mod viewer;
