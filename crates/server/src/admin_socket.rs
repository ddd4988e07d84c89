//! The Unix socket in the data directory, through which the command line reaches a running daemon. It speaks the same
//! telnet and HTTP as the port, and its caller is an administrator.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};

/// The socket has a folder that only its owner may enter, so there is no moment at which others could connect.
const FOLDER: &str = "admin";
const NAME: &str = "socket";

/// The first byte of a connection that carries a command of `tsdb`, and neither telnet nor HTTP.
pub const COMMAND: u8 = 0;

/// Connects to the daemon that holds `data_dir`. With none, the error is `NotFound` or `ConnectionRefused`.
pub fn connect(data_dir: &Path) -> io::Result<UnixStream> {
    at_socket(data_dir, UnixStream::connect_addr)
}

/// A listening socket, removed when it is dropped.
pub(crate) struct AdminSocket {
    pub listener: tokio::net::UnixListener,
    folder: PathBuf,
}

impl AdminSocket {
    /// The caller must hold the directory's lock, since this replaces any socket that a killed daemon left.
    pub fn bind(data_dir: &Path) -> io::Result<Self> {
        let folder = data_dir.join(FOLDER);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        match fs::remove_file(folder.join(NAME)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let listener = at_socket(data_dir, UnixListener::bind_addr)?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener: tokio::net::UnixListener::from_std(listener)?, folder })
    }
}

impl Drop for AdminSocket {
    fn drop(&mut self) {
        // What is left behind does no harm: nothing answers it, and the next daemon replaces it.
        let _ = fs::remove_file(self.folder.join(NAME)).and_then(|()| fs::remove_dir(&self.folder));
    }
}

/// A socket's path must fit 108 bytes. A longer one is reached through an open handle on its folder.
fn at_socket<T>(data_dir: &Path, act: fn(&SocketAddr) -> io::Result<T>) -> io::Result<T> {
    let folder = data_dir.join(FOLDER);
    if let Ok(address) = SocketAddr::from_pathname(folder.join(NAME)) {
        return act(&address);
    }
    let handle = File::open(folder)?;
    act(&SocketAddr::from_pathname(format!("/proc/self/fd/{}/{NAME}", handle.as_raw_fd()))?)
}
