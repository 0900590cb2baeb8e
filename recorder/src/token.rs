//! The secret that recorders show a collector. It is never a flag, which any user could read.

use std::path::Path;

use crate::error::Error;

const VARIABLE: &str = "IOREC_TOKEN";

/// The value of the Authorization header, if there is a token.
pub fn authorization(file: Option<&Path>) -> Result<Option<String>, Error> {
    let text = match (file, std::env::var_os(VARIABLE)) {
        (Some(file), _) => std::fs::read_to_string(file).map_err(Error::file(file))?,
        (None, Some(value)) => value.to_string_lossy().into_owned(),
        (None, None) => return Ok(None),
    };
    let token = text.trim_start_matches('\u{feff}').trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let problem = "a token must be one word of printable ASCII";
        return Err(Error::file(file.unwrap_or(Path::new(VARIABLE)))(problem));
    }
    Ok(Some(format!("Bearer {token}")))
}
