//! The names in a mount's source and type.

use super::log_line::is_device;
use super::name_kind::NameKind::{self, File, Host, Process, Volume};

/// FUSE types that say which product serves the mount, and nothing of its user.
const PRODUCTS: [&str; 8] =
    ["sshfs", "s3fs", "gcsfuse", "rclone", "glusterfs", "ceph-fuse", "juicefs", "mergerfs"];

pub type Rename<'a> = &'a mut dyn FnMut(NameKind, &str) -> String;

/// It keeps its shape, and its server has the pseudonym that the kernel's log gets. `None` if it has
/// no shape that tells what kind of name it is.
pub fn source(source: &str, rename: Rename<'_>) -> Option<String> {
    if let Some(name) = source.strip_prefix("/dev/mapper/") {
        return Some(format!("/dev/mapper/{}", rename(Volume, name)));
    }
    if source.strip_prefix("/dev/").is_some_and(is_device) {
        return Some(source.to_owned());
    }
    if let Some(rest) = source.strip_prefix("//") {
        let (server, share) = rest.split_at(rest.find('/')?);
        return Some(format!("//{}{}", rename(Host, server), rename(File, share)));
    }
    // An IPv6 address has colons of its own, and a user's name may come before the server's.
    let colon = source.find(":/").or(source.rfind(':')).filter(|_| !source.starts_with('/'))?;
    let server = source[..colon].rsplit('@').next()?;
    Some(format!("{}:{}", rename(Host, server), rename(File, &source[colon + 1..])))
}

/// A FUSE daemon chooses what follows the dot, which is mostly its program's name.
pub fn kind(kind: &str, rename: Rename<'_>) -> String {
    match kind.split_once('.') {
        Some((family, name)) if !PRODUCTS.contains(&name) => {
            format!("{family}.{}", rename(Process, name))
        }
        _ => kind.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_in_a_mount_is_replaced_as_what_it_is() {
        let rename = &mut |kind: NameKind, name: &str| format!("<{} {name}>", kind.name());
        for (given, expected) in [
            ("nas:/export/a", Some("<host nas>:<file /export/a>")),
            ("[fd00::1]:/", Some("<host [fd00::1]>:<file />")),
            ("ann@nas:work", Some("<host nas>:<file work>")),
            ("//nas/share", Some("//<host nas><file /share>")),
            ("/dev/mapper/vg-data", Some("/dev/mapper/<volume vg-data>")),
            ("/dev/nvme0n1p2", Some("/dev/nvme0n1p2")),
            ("/dev/disk/by-path/pci-0:1", None),
            ("bucket", None),
        ] {
            assert_eq!(source(given, rename).as_deref(), expected);
        }
        assert_eq!(kind("fuse.payroll", rename), "fuse.<process payroll>");
        assert_eq!(kind("fuse.sshfs", rename), "fuse.sshfs");
    }
}
