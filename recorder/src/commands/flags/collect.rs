//! The flags of `iorec collect`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;

use super::values::{address, size};

#[derive(Args)]
pub struct CollectFlags {
    /// Folder in which each host gets its own
    #[arg(short, long, value_name = "DIR", required_unless_present = "config")]
    pub out: Option<PathBuf>,
    /// Address and port. Beyond loopback it needs TLS and a token, or --insecure
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7447", value_parser = address)]
    pub listen: SocketAddr,
    /// PEM file with the certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// PEM file with its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// File with the token that recorders must show [default: the variable IOREC_TOKEN]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Listen beyond loopback without TLS or without a token
    #[arg(long)]
    pub insecure: bool,
    /// Stay within this size, by deleting the oldest segments of the host that has the most
    #[arg(long, value_name = "SIZE", default_value = "10GiB", value_parser = size)]
    pub keep: u64,
    /// Refuse a larger file, or one above a quarter of --keep
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = size)]
    pub max_file: u64,
    /// Close any connection beyond this many
    #[arg(long, value_name = "N", default_value = "256", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_connections: u16,
    /// A TOML file whose keys are these flags. The command line overrides it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}
