//! What the files that outlast a run have in common.

use std::path::Path;
use std::{fs, io};

/// Writes a file so that a process which is killed leaves the old one or the new one, never half.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let unfinished = path.with_added_extension(format!("{}.new", std::process::id()));
    let written = fs::write(&unfinished, bytes).and_then(|()| fs::rename(&unfinished, path));
    written.inspect_err(|_| _ = fs::remove_file(&unfinished))
}

/// Unlike Rust's hashers, this is the same in every build.
pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
