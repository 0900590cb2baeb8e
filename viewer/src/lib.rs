//! The server behind `ioquery view`. Its routes are for its own page, and change with that.

#![doc(hidden)]

mod access;
mod failure;
mod live;
mod parameters;
mod pictures;
mod routes;
mod sql;
mod work;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use iorec_analysis::explore::Explorer;
use tokio::net::TcpListener;

use crate::access::Access;
use crate::live::Live;

pub struct Server {
    listener: TcpListener,
    access: Access,
}

impl Server {
    /// `address` is as in `--listen`: a name or an IP address, and a port.
    pub async fn bind(address: &str) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        Ok(Self { listener, access: Access::new(address)? })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Whoever has it can read the recording.
    pub fn url(&self) -> io::Result<String> {
        Ok(format!("http://{}/{}/", self.address()?, self.access.token()))
    }

    /// `path` names the recording in the commands that the page offers. It never ends.
    pub async fn serve(self, explorer: Explorer, path: String) -> io::Result<()> {
        let live = Arc::new(Live::new(explorer, path));
        axum::serve(self.listener, routes::all(live, self.access)).await
    }
}
