//! The options that `mcp` and `mcp config` share.

use wa_common::Result;
use wa_common::permissions::Permissions;
use wa_proto::v1::McpRequest;

use super::{Files, Job};

/// What the server's owner allows beyond the profile's own settings.
pub struct Terms {
    pub permissions: Vec<String>,
    pub files: Files,
}

impl Terms {
    pub fn of(job: &Job) -> Result<Self> {
        let McpRequest { permission, root, .. } = job.request()?;
        permission.iter().try_for_each(|limit| Permissions::parse_limit(limit).map(drop))?;
        Ok(Self { permissions: permission, files: Files::under(&root, job.paths())? })
    }
}
