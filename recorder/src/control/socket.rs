//! Where the socket is.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

/// Its name in the recorder's folder.
pub const SOCKET: &str = ".control";

/// A socket's address has room for only 107 bytes of path (`UNIX_PATH_MAX`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/un.h#L7-L11>
pub fn with_short_path<T>(
    folder: &Path,
    action: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let handle = File::open(folder)?;
    action(Path::new(&format!("/proc/self/fd/{}/{SOCKET}", handle.as_raw_fd())))
}
