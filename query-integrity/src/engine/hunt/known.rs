//! Reads the findings that a hunt is told to take as known.

use std::path::{Path, PathBuf};

use crate::engine::Finding;

/// Every finding in `folder`, with its file.
pub(super) fn read(folder: &Path) -> Result<Vec<(PathBuf, Finding)>, String> {
    let unreadable = |error| {
        format!(
            "cannot read the known findings in {}: {error}",
            folder.display()
        )
    };
    let entries = std::fs::read_dir(folder).map_err(unreadable)?;
    let mut files = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>, _>>()
        .map_err(unreadable)?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    });
    files.sort();
    let read = |file: PathBuf| match Finding::read(&file) {
        Ok(finding) => Ok((file, finding)),
        Err(cause) => Err(format!("{}: {cause}", file.display())),
    };
    files.into_iter().map(read).collect()
}
