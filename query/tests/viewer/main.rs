//! `ioquery view`'s server, on real recordings. The page has tests of its own, in a browser.

mod access;
mod following;
mod owners;
mod pictures;
mod server;
