//! Which files a caller may name: any from a shell, and over MCP only those under `--root`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wa_common::error::quoted;
use wa_common::{Error, Paths, Reason, Result};

#[derive(Clone)]
pub struct Files(Option<Arc<Roots>>);

struct Roots {
    roots: Vec<PathBuf>,
    /// wa's own folders, which a root such as the home folder would otherwise take in.
    barred: Vec<PathBuf>,
}

impl Files {
    pub fn anywhere() -> Self {
        Self(None)
    }

    pub fn under(roots: &[String], paths: &Paths) -> Result<Self> {
        let folder = |root: &String| {
            fs::canonicalize(root).ok().filter(|root| root.is_dir()).ok_or_else(|| {
                Error::new(Reason::FileNotFound, format!("--root {} is no folder.", quoted(root)))
            })
        };
        let roots = roots.iter().map(folder).collect::<Result<_>>()?;
        let barred =
            [&paths.state, &paths.config].into_iter().filter_map(|it| resolve(it).ok()).collect();
        Ok(Self(Some(Arc::new(Roots { roots, barred }))))
    }

    /// `None` where any file may be named.
    pub fn roots(&self) -> Option<&[PathBuf]> {
        self.0.as_ref().map(|fence| fence.roots.as_slice())
    }

    /// The path to open for one that a caller named. It need not exist. Under roots, a relative
    /// path starts at the first one, and links are followed before the check.
    pub fn permit(&self, named: impl AsRef<Path>) -> Result<PathBuf> {
        let named = named.as_ref();
        let Some(fence) = &self.0 else { return Ok(named.to_owned()) };
        let is_under =
            |path: &Path, folders: &[PathBuf]| folders.iter().any(|it| path.starts_with(it));
        let real = fence.roots.first().and_then(|first| resolve(&first.join(named)).ok());
        real.filter(|real| is_under(real, &fence.roots) && !is_under(real, &fence.barred)).ok_or_else(|| {
            let message = format!(
                "{} is outside the folders that this server may use. Its owner names those with --root.",
                quoted(&named.to_string_lossy())
            );
            let roots: Vec<_> = fence.roots.iter().map(|root| root.to_string_lossy()).collect();
            Error::new(Reason::FileDenied, message).detail("roots", roots)
        })
    }
}

/// The real path, also where its last parts do not exist yet. A link that leads nowhere is an
/// error, since writing through it would create its target.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), path.parent().zip(path.file_name())) {
        (Err(cause), Some((parent, name)))
            if cause.kind() == ErrorKind::NotFound && !path.is_symlink() =>
        {
            Ok(resolve(parent)?.join(name))
        }
        (real, _) => real,
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_spelling_of_a_path_leaves_the_root() {
        let outside = tempfile::tempdir().unwrap();
        let root = outside.path().canonicalize().unwrap().join("root");
        fs::create_dir_all(root.join("state")).unwrap();
        symlink(outside.path(), root.join("up")).unwrap();
        symlink(outside.path().join("absent"), root.join("dangling")).unwrap();
        let paths = Paths { state: root.join("state"), config: root.join("config") };
        let files = Files::under(&[root.display().to_string()], &paths).unwrap();

        assert_eq!(files.permit("new/a.jpg"), Ok(root.join("new/a.jpg")));
        for path in
            ["../x", "new/../../x", "up/x", "dangling", "../root2/x", "state/keys.db", "config/x"]
        {
            assert!(files.permit(path).unwrap_err().is(Reason::FileDenied), "{path}");
        }
        assert!(Files::under(&[], &paths).unwrap().permit(root.join("a")).is_err());
    }
}
