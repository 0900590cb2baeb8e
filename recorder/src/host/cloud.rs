//! What a cloud calls a disk, as far as the disk itself has told sysfs.

use std::fs;
use std::path::Path;

use iorec_schema::rows::{Device, name_from_bytes};

use super::text::read_text;

/// The id of the SCSI controller that has an Azure machine's data disks.
const AZURE_DATA_CONTROLLER: &str = "{f8b3781b-1e82-4818-a1c3-63d806ec15bb}";

/// `folder` is the device's in sysfs.
pub fn volume(device: &Device, folder: &Path) -> Option<String> {
    if device.parent.is_some() {
        return None;
    }
    match (device.vendor.as_deref(), device.model.as_deref()?) {
        (_, "Amazon Elastic Block Store") => {
            let digits = device.serial.as_deref()?.strip_prefix("vol")?;
            Some(format!("vol-{}", digits.trim_start_matches('-')))
        }
        // Google, DigitalOcean and Hetzner.
        (Some("Google"), "PersistentDisk") | (Some("DO" | "HC"), "Volume") => {
            vendors_designator(&fs::read(folder.join("device/vpd_pg83")).ok()?)
        }
        // Azure tells only where a data disk is attached:
        // https://github.com/Azure/azure-vm-utils/blob/2fdf8dd1b7016624f6a21904dd79e12098a17c2d/udev/80-azure-disk.rules
        (_, "MSFT NVMe Accelerator v1.0") => {
            let namespace: u32 = read_text(folder.join("nsid"))?.parse().ok()?;
            Some(format!("lun-{}", namespace.checked_sub(2)?))
        }
        (Some("Msft"), "Virtual Disk") => {
            let unit = folder.join("device").canonicalize().ok()?;
            let controller =
                unit.ancestors().find_map(|above| read_text(above.join("device_id")))?;
            let lun = unit.file_name()?.to_str()?.rsplit(':').next()?;
            (controller == AZURE_DATA_CONTROLLER).then(|| format!("lun-{lun}"))
        }
        _ => None,
    }
}

/// From SCSI's identification page, the text that udev puts into `/dev/disk/by-id/scsi-0…`. The
/// page and each of its designators have a header of four bytes.
fn vendors_designator(page: &[u8]) -> Option<String> {
    const ASCII: u8 = 2;
    const VENDOR_SPECIFIC: u8 = 0;
    let mut rest = page.get(4..)?;
    while let [code_set, kind, _, length, after @ ..] = rest {
        let (designator, later) = after.split_at_checked(usize::from(*length))?;
        if (code_set & 0xf, kind & 0xf) == (ASCII, VENDOR_SPECIFIC) {
            let text = name_from_bytes(designator);
            return Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        }
        rest = later;
    }
    None
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn disk(vendor: Option<&str>, model: &str) -> Device {
        Device { vendor: vendor.map(Into::into), model: Some(model.into()), ..Device::default() }
    }

    /// The folders are synthetic, after Azure's udev rules.
    #[test]
    fn only_azures_data_disks_have_a_lun() {
        for (controller, namespace, expected) in [
            (AZURE_DATA_CONTROLLER, "5", Some("lun-3")),
            ("{f8b3781a-1e82-4818-a1c3-63d806ec15bb}", "1", None),
        ] {
            let root = tempfile::tempdir().unwrap();
            let unit = root.path().join("host1/target1:0:0/1:0:0:3");
            let folder = unit.join("block/sdc");
            fs::create_dir_all(&folder).unwrap();
            symlink(&unit, folder.join("device")).unwrap();
            fs::write(root.path().join("device_id"), controller).unwrap();
            fs::write(folder.join("nsid"), namespace).unwrap();
            for disk in
                [disk(Some("Msft"), "Virtual Disk"), disk(None, "MSFT NVMe Accelerator v1.0")]
            {
                assert_eq!(volume(&disk, &folder).as_deref(), expected);
            }
        }
    }

    #[test]
    fn a_serial_is_a_volume_only_on_a_disk_of_ebs() {
        let ebs =
            Device { serial: Some("vol0abc".into()), ..disk(None, "Amazon Elastic Block Store") };
        let local =
            Device { model: Some("Amazon EC2 NVMe Instance Storage".into()), ..ebs.clone() };
        let partition = Device { parent: Some("nvme0n1".into()), ..ebs.clone() };
        let found = [ebs, local, partition].map(|device| volume(&device, Path::new("/absent")));
        assert_eq!(found, [Some("vol-0abc".into()), None, None]);
    }

    #[test]
    fn a_page_that_is_cut_short_has_no_designator() {
        let page = b"\0\x83\0\x0e\x01\x03\0\x02\x60\x01\x02\0\0\x04data";
        assert_eq!(vendors_designator(page).as_deref(), Some("data"));
        assert!((0..page.len()).all(|end| vendors_designator(&page[..end]).is_none()));
    }
}
