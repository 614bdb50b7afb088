//! Which files are downloaded and kept as they arrive.

use toml_edit::Value;
use wa_proto::Named;
use wa_proto::v1::FileKind;

use super::values::{self, Problem};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeepFiles {
    pub kinds: Vec<FileKind>,
    /// For both caps, 0 is none.
    pub max_megabytes: u32,
    pub total_megabytes: u32,
}

impl Default for KeepFiles {
    fn default() -> Self {
        Self { kinds: Vec::new(), max_megabytes: 100, total_megabytes: 10_000 }
    }
}

impl KeepFiles {
    pub fn max_bytes(&self) -> u64 {
        cap(self.max_megabytes)
    }

    pub fn total_bytes(&self) -> u64 {
        cap(self.total_megabytes)
    }

    pub(super) fn kind_names(&self) -> Vec<&'static str> {
        self.kinds.iter().map(|kind| kind.name()).collect()
    }

    /// Takes a list of kinds, the same in one text with commas, `all` or `none`.
    pub(super) fn set_kinds(&mut self, value: &Value) -> Result<(), Problem> {
        let names: Vec<_> = FileKind::NAMES.iter().map(|(_, name)| *name).collect();
        let form = format!(r#""all", "none", or some of {}"#, names.join(", "));
        let parse = |text: &str| -> Option<Vec<_>> {
            match text.trim() {
                "none" => Some(Vec::new()),
                "all" => names.iter().copied().map(FileKind::from_name).collect(),
                list => list.split(',').map(str::trim).map(FileKind::from_name).collect(),
            }
        };
        self.kinds = match value {
            Value::Array(_) => values::list(value, &form, parse)?.concat(),
            _ => values::text(value, &form, parse)?,
        };
        Ok(())
    }
}

fn cap(megabytes: u32) -> u64 {
    if megabytes == 0 { u64::MAX } else { u64::from(megabytes) * 1_000_000 }
}
