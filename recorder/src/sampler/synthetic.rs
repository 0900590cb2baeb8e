//! A synthetic /proc and /sys in a folder, for tests.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::host::sysfs::Sysfs;

pub struct Host(tempfile::TempDir);

impl Host {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn sysfs(&self) -> Sysfs {
        Sysfs { root: self.root().to_owned() }
    }

    /// Its folder is made.
    fn place(&self, path: &str) -> PathBuf {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, path: &str, content: impl ToString) {
        fs::write(self.place(path), content.to_string() + "\n").unwrap();
    }

    pub fn link(&self, path: &str, target: &str) {
        symlink(target, self.place(path)).unwrap();
    }

    /// `path` is below /sys/devices, and ends in the device's name.
    pub fn add_device(&self, path: &str, number: &str) {
        self.write(&format!("sys/devices/{path}/dev"), number);
        let (target, name) = (format!("../../devices/{path}"), path.rsplit('/').next().unwrap());
        self.link(&format!("sys/class/block/{name}"), &target);
        self.link(&format!("sys/dev/block/{number}"), &target);
    }
}
