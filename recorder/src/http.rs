//! What the clients for a collector and for a webhook have in common.

use std::net::IpAddr;

use reqwest::{Client, ClientBuilder, Url};

pub fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

pub fn is_loopback(url: &Url) -> bool {
    let host = host_of(url);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

pub fn client_for(url: &Url) -> ClientBuilder {
    iorec_remote::use_ring_for_tls();
    let mut client = Client::builder().redirect(reqwest::redirect::Policy::none());
    if is_loopback(url) {
        client = client.no_proxy();
    }
    // A host may have no certificates at all.
    if url.scheme() == "http" { client.tls_certs_only([]) } else { client }
}
