//! Keyed pseudonyms, and the map back from them.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use iorec_schema::cgroup_path::CgroupPath;
use iorec_schema::readings::state;
use iorec_schema::rows::Device;
use iorec_schema::table::Row;
use iorec_schema::waits::TITLE_READER;
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::columns::{Treatment, treatment};
use super::name_kind::NameKind;
use super::{log_line, mounts};
use crate::error::{Error, ShareError};
use crate::model::title::role_in;
use crate::scratch::folder_of;
use crate::text::hex;

/// 48 bits, so that a million names are unlikely to collide.
const DIGITS: usize = 12;

/// The file that stays with the user.
#[derive(Serialize, Deserialize)]
struct NameMap {
    key: String,
    /// From each pseudonym to its name.
    names: BTreeMap<String, String>,
}

pub struct Pseudonyms {
    map: NameMap,
    key: hmac::Key,
    kept: Vec<NameKind>,
}

impl Pseudonyms {
    /// With the key of the map at `path`, if there is one.
    pub fn open(path: &Path, kept: &[NameKind]) -> Result<Self, Error> {
        let unusable =
            |problem: String| Error::Share(ShareError::BadMap { path: path.to_owned(), problem });
        let map: NameMap = match fs::read(path) {
            Ok(json) => {
                let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json);
                serde_json::from_slice(json).map_err(|error| unusable(error.to_string()))?
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let mut key = [0; 32];
                SystemRandom::new()
                    .fill(&mut key)
                    .map_err(|_| io::Error::other("no random numbers"))?;
                NameMap { key: hex(&key), names: BTreeMap::new() }
            }
            Err(error) => return Err(unusable(error.to_string())),
        };
        if map.key.len() < 32 {
            return Err(unusable("its key is short enough to guess".into()));
        }
        Ok(Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, map.key.as_bytes()),
            map,
            kept: kept.to_vec(),
        })
    }

    /// Only this user can read it.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let save = || {
            let mut file = tempfile::NamedTempFile::new_in(folder_of(path))?;
            writeln!(file, "{:#}", json!(self.map))?;
            file.persist(path).map(drop).map_err(|error| error.error)
        };
        save().map_err(Error::writing(path))
    }

    fn digest(&self, purpose: &str, name: &str, digits: usize) -> String {
        hex(hmac::sign(&self.key, format!("{purpose}\0{name}").as_bytes()).as_ref())[..digits]
            .to_owned()
    }

    fn noted(&mut self, pseudonym: String, name: &str) -> String {
        self.map.names.entry(pseudonym.clone()).or_insert_with(|| name.to_owned());
        pseudonym
    }

    fn name(&mut self, kind: NameKind, name: &str) -> String {
        let prefix = match kind {
            _ if self.kept.contains(&kind) => return name.to_owned(),
            NameKind::Cgroup => {
                let levels: Vec<_> =
                    name.split('/').map(|level| self.cgroup_level(level)).collect();
                return self.noted(levels.join("/"), name);
            }
            // Analyses tell the recorder and flushers by these.
            NameKind::Process if name == TITLE_READER => return name.to_owned(),
            NameKind::Process if name.starts_with("kworker") => "kworker/",
            NameKind::Process => "process-",
            NameKind::Host => "host-",
            NameKind::File => "/file-",
            NameKind::Volume => "volume-",
            NameKind::Serial => "serial-",
        };
        self.noted(format!("{prefix}{}", self.digest(prefix, name, DIGITS)), name)
    }

    /// It keeps the shape that tells a container, a pod and a unit, so that those group as before.
    fn cgroup_level(&mut self, level: &str) -> String {
        if level.is_empty() {
            return String::new();
        }
        let CgroupPath { container_id, pod_uid, systemd_unit } = CgroupPath::of(level);
        let mut pseudonym = format!("cgroup-{}", self.digest("cgroup", level, DIGITS));
        if let Some(uid) = pod_uid {
            pseudonym += &format!("-pod{}", self.noted(self.digest("pod", &uid, 32), &uid));
        }
        if let Some(id) = container_id {
            pseudonym += &format!(":{}", self.noted(self.digest("container", &id, 64), &id));
        }
        if let Some((_, unit_type)) = systemd_unit.as_deref().and_then(|unit| unit.rsplit_once('.'))
        {
            pseudonym += &format!(".{unit_type}");
        }
        self.noted(pseudonym, level)
    }

    fn of_workload(&mut self, kind: &str, name: &str) -> String {
        if self.keeps(&[NameKind::Cgroup]) {
            return name.to_owned();
        }
        self.noted(format!("{kind}-{}", self.digest(&format!("{kind}-"), name, DIGITS)), name)
    }

    /// Each has the pseudonym that it has in `device_state`.
    fn mount_points(&mut self, list: &str) -> String {
        if self.keeps(&[NameKind::File]) {
            return list.to_owned();
        }
        let device = Device { mount_points: Some(list.to_owned()), ..Device::default() };
        Vec::from_iter(device.mounted_on().map(|path| self.name(NameKind::File, &path))).join(" ")
    }

    /// The kernel names devices with letters and digits. `md_home` is the user's.
    fn device(&mut self, name: &str) -> String {
        let is_kernels =
            name.bytes().all(|byte| {
                byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"!,".contains(&byte)
            }) || name.strip_prefix("dm-").is_some_and(|number| number.parse::<u32>().is_ok());
        let array = if name.starts_with("md_") && !self.kept.contains(&NameKind::Volume) {
            "md_"
        } else {
            ""
        };
        if is_kernels {
            name.to_owned()
        } else {
            format!("{array}{}", self.name(NameKind::Volume, name))
        }
    }

    fn keeps(&self, kinds: &[NameKind]) -> bool {
        kinds.iter().all(|kind| self.kept.contains(kind))
    }

    fn mount_source(&mut self, source: &str) -> String {
        if self.keeps(&[NameKind::Host, NameKind::File, NameKind::Volume, NameKind::Serial]) {
            return source.to_owned();
        }
        mounts::source(source, &mut |kind, name| self.name(kind, name)).unwrap_or_else(|| {
            self.noted(format!("source-{}", self.digest("source", source, DIGITS)), source)
        })
    }

    /// Its first word stands for the role, so that processes group as before.
    fn title(&mut self, title: &str) -> String {
        if self.keeps(&[NameKind::Process, NameKind::Host]) {
            return title.to_owned();
        }
        let words = [("role", role_in(title)), ("title", title)].map(|(purpose, name)| {
            self.noted(format!("{purpose}-{}", self.digest(purpose, name, DIGITS)), name)
        });
        words.join(" ")
    }

    pub fn apply<R: Row>(&mut self, row: &R) -> R {
        let (original, mut safe) = (json!(row), Map::new());
        for column in R::COLUMNS {
            let value = &original[column.name];
            let withheld = if column.nullable { Value::Null } else { "withheld".into() };
            let value = match (treatment(R::TABLE, column.name), value.as_str()) {
                (Some(Treatment::Safe), _) => value.clone(),
                // A volume's UUID can have its name in it.
                (Some(Treatment::Name(_)), Some(uuid))
                    if column.name == "wwid" && !original["mapper_name"].is_null() =>
                {
                    let uuid = self.name(NameKind::Volume, uuid);
                    self.name(NameKind::Serial, &uuid).into()
                }
                (Some(Treatment::Name(kind)), Some(name)) => self.name(kind, name).into(),
                (Some(Treatment::OfWorkload(kind)), Some(name)) => {
                    self.of_workload(kind, name).into()
                }
                (Some(Treatment::MountPoints), Some(list)) => self.mount_points(list).into(),
                (Some(Treatment::Devices), Some(names)) => names
                    .split(' ')
                    .map(|name| self.device(name))
                    .collect::<Vec<_>>()
                    .join(" ")
                    .into(),
                (Some(Treatment::Mixed(kinds)), _) if self.keeps(kinds) => value.clone(),
                (Some(Treatment::LogText), _) if self.keeps(NameKind::ALL) => value.clone(),
                (Some(Treatment::LogText), Some(line)) => {
                    log_line::scrub(line, &mut |kind, name| self.name(kind, name)).into()
                }
                (Some(Treatment::MountSource), Some(source)) => self.mount_source(source).into(),
                (Some(Treatment::StateValue), Some(kind)) if original["name"] == state::MOUNT => {
                    mounts::kind(kind, &mut |kind, name| self.name(kind, name)).into()
                }
                (Some(Treatment::StateValue), _) => value.clone(),
                (Some(Treatment::Title), Some(title)) => self.title(title).into(),
                (Some(Treatment::Rule), Some(rule)) => {
                    rule.split(|letter: char| !letter.is_ascii_lowercase()).next().into()
                }
                _ => withheld,
            };
            safe.insert(column.name.to_owned(), value);
        }
        serde_json::from_value(safe.into())
            .expect("every column has a treatment that fits its type")
    }
}

#[cfg(test)]
mod tests {
    use iorec_schema::rows::Context;

    use super::*;

    #[test]
    fn titles_stay_distinct_and_keep_their_roles() {
        let folder = tempfile::tempdir().unwrap();
        let mut pseudonyms = Pseudonyms::open(&folder.path().join("map"), &[]).unwrap();
        let [one, other, checkpointer] = [
            "postgres: alice shop 192.0.2.7(5012) COMMIT",
            "postgres: alice shop 192.0.2.8(5013) idle",
            "postgres: checkpointer",
        ]
        .map(|title| {
            let row = Context { title: Some(title.into()), ..Context::default() };
            pseudonyms.apply(&row).title.unwrap()
        });
        assert!(["postgres", "alice", "shop", "192.0"].iter().all(|word| !one.contains(word)));
        assert_ne!(one, other);
        assert_eq!(role_in(&one), role_in(&other));
        assert_ne!(role_in(&one), role_in(&checkpointer));
    }
}
