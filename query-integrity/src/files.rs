//! Writes files so that each appears whole or not at all, even on a full disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// A file in `folder` that holds `text`, and is removed unless it gets its real name.
fn draft(folder: &Path, text: &str) -> io::Result<NamedTempFile> {
    let folder = if folder == Path::new("") {
        Path::new(".")
    } else {
        folder
    };
    fs::create_dir_all(folder)?;
    // The library's own way to create it would let only the owner read it.
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    draft.write_all(text.as_bytes())?;
    Ok(draft)
}

/// Creates or replaces the file at `path`.
pub(crate) fn write(path: &Path, text: &str) -> io::Result<()> {
    // A link to the file stays a link.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    draft(path.parent().unwrap_or(Path::new("")), text)?.persist(&path)?;
    Ok(())
}

/// Writes `{prefix}001.json` in `folder`, or the first such name that is free.
pub(crate) fn write_numbered(
    folder: &Path,
    prefix: &str,
    text: &str,
) -> Result<std::path::PathBuf, String> {
    let failed = |error| format!("cannot write a finding in {}: {error}", folder.display());
    let (mut draft, mut number) = (draft(folder, text).map_err(failed)?, 0);
    loop {
        number += 1;
        let path = folder.join(format!("{prefix}{number:03}.json"));
        match draft.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => draft = taken.file,
            Err(other) => return Err(failed(other.error)),
        }
    }
}
