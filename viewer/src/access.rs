//! Keeps out the machine's other users, who lack the token, and other web sites.

use std::io;
use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use ring::rand::{SecureRandom, SystemRandom};
use subtle::ConstantTimeEq;

use crate::failure::Failure;

pub struct Access {
    token: String,
    /// As `--listen` has it.
    own_name: Option<String>,
}

impl Access {
    pub fn new(listen: &str) -> io::Result<Self> {
        let mut random = [0; 16];
        let filled = SystemRandom::new().fill(&mut random);
        filled.map_err(|_| io::Error::other("the system gives no random numbers"))?;
        let own_name = listen.parse::<Authority>().ok().map(|it| it.host().to_owned());
        Ok(Self { token: format!("{:032x}", u128::from_ne_bytes(random)), own_name })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn check(&self, path: &str, headers: &HeaderMap) -> Result<(), Failure> {
        let refuse = |why: &str| Err(Failure::new(StatusCode::FORBIDDEN, why));
        let host = headers.get(HOST).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if !host.parse::<Authority>().is_ok_and(|host| self.is_own(host.host())) {
            return refuse(
                "the viewer answers only to localhost, an IP address, or the name in --listen",
            );
        }
        if headers.get(ORIGIN).is_some_and(|origin| *origin != format!("http://{host}")) {
            return refuse("the viewer answers only its own page");
        }
        let given = path.split('/').nth(1).unwrap_or_default();
        match bool::from(given.as_bytes().ct_eq(self.token.as_bytes())) {
            true => Ok(()),
            false => {
                refuse("open the whole address that `ioquery view` printed; each run has a new one")
            }
        }
    }

    /// A site can point a name of its own at this machine, but not an address. The port is free, as
    /// a tunnel changes it.
    fn is_own(&self, name: &str) -> bool {
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name.eq_ignore_ascii_case("localhost")
            || self.own_name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }
}
