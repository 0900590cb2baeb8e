//! The names that LVM puts into that of a device-mapper volume.

use iorec_schema::rows::Device;

/// The volume group and the logical volume. LVM joins them, and any layer such as `tpool`, with
/// hyphens, and doubles the hyphens within each. Only the UUID says that a name is LVM's.
pub fn names(device: &Device) -> Option<(String, String)> {
    device.wwid.as_deref()?.strip_prefix("LVM-")?;
    let marked = device.mapper_name.as_deref()?.replace("--", "\0");
    let mut parts = marked.split('-').map(|part| part.replace('\0', "-"));
    parts.next().zip(parts.next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_split_only_if_it_is_lvms() {
        for (name, uuid, expected) in [
            ("vg0-root", "LVM-x", Some(("vg0", "root"))),
            ("my--vg-db--1", "LVM-x", Some(("my-vg", "db-1"))),
            ("vg---data", "LVM-x", Some(("vg-", "data"))),
            ("vg-pool-tpool", "LVM-x-tpool", Some(("vg", "pool"))),
            ("renamed", "LVM-x", None),
            ("luks-home", "CRYPT-LUKS2-x", None),
        ] {
            let (mapper_name, wwid) = (Some(name.into()), Some(uuid.into()));
            let found = names(&Device { mapper_name, wwid, ..Device::default() });
            assert_eq!(found.as_ref().map(|(group, volume)| (&**group, &**volume)), expected);
        }
    }
}
