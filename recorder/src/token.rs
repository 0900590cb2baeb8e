//! The secret that recorders show a collector. It is never a flag, which any user could read.

use std::path::{Path, PathBuf};

use crate::error::FileError;

#[derive(Clone)]
pub enum TokenSource {
    File(PathBuf),
    /// The value of an environment variable, whose name is for messages.
    Variable {
        name: &'static str,
        value: String,
    },
}

impl TokenSource {
    /// The value of the Authorization header.
    pub fn authorization(&self) -> Result<String, FileError> {
        let (origin, text) = match self {
            Self::File(file) => {
                (file.as_path(), std::fs::read_to_string(file).map_err(FileError::at(file))?)
            }
            Self::Variable { name, value } => (Path::new(name), value.clone()),
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(FileError::at(origin)("a token must be one word of printable ASCII"));
        }
        Ok(format!("Bearer {token}"))
    }
}
