//! The options that `mcp` and `mcp config` share.

use wa_common::Result;
use wa_common::permissions::Permissions;
use wa_proto::v1::McpRequest;

use super::{Files, Job};

/// What the server's owner allows beyond the profile's own settings.
pub struct Terms {
    pub permissions: Vec<String>,
    pub files: Files,
    pub grant: Option<String>,
    pub is_compact: bool,
}

impl Terms {
    pub fn of(job: &Job) -> Result<Self> {
        let McpRequest { permission, root, grant, compact, .. } = job.request()?;
        Permissions::parse_limits(&permission)?;
        let files = Files::under(&root, job.paths())?;
        Ok(Self { permissions: permission, files, grant, is_compact: compact })
    }
}
