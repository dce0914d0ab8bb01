//! What the running process knows about itself.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The running test's name, which the standard harness gives to its thread.
pub(crate) fn test_name() -> Option<String> {
    let thread = std::thread::current();
    thread
        .name()
        .filter(|&name| name != "main")
        .map(String::from)
}

/// The running program's name, without the hash that Cargo adds to a test binary.
pub(super) fn program_name() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    let name = program.file_stem().unwrap_or_default().to_string_lossy();
    match name.rsplit_once('-') {
        Some((name, hash)) if hash.len() == 16 => name.into(),
        _ => name.into(),
    }
}

/// An environment variable that is set to something.
pub(crate) fn setting(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The folder that Cargo has built the running program in, if it has.
pub(crate) fn target_folder() -> Option<PathBuf> {
    target_folder_of(&std::env::current_exe().ok()?)
}

pub(crate) fn target_folder_of(program: &Path) -> Option<PathBuf> {
    let is_target = |folder: &&Path| {
        ["CACHEDIR.TAG", ".rustc_info.json"].map(|mark| folder.join(mark).exists()) != [false; 2]
    };
    // A program lies at most in `target/TRIPLE/PROFILE/build/PACKAGE/HASH/out`.
    let mut folders = program.ancestors().skip(1).take(7);
    folders.find(is_target).map(Path::to_owned)
}

/// Tells the running program from any other build.
pub(crate) fn this_build() -> Result<String, String> {
    static BUILD: LazyLock<Result<String, String>> = LazyLock::new(|| {
        let build = std::env::current_exe().and_then(|program| build_of(&program));
        build.map_err(|error| format!("eta cannot read the test program: {error}"))
    });
    BUILD.clone()
}

/// A program's size and checksum. Its date would not do: CI builds the same program again.
pub(crate) fn build_of(program: &Path) -> io::Result<String> {
    // This is not `checksum`, which takes half a second for a test program in a debug build.
    const ODD: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
    // Every turn of `eta run` pays for this, and memory for the whole file would be most of the cost.
    let (mut file, mut block) = (File::open(program)?, Vec::new());
    let (mut size, mut sum) = (0, 0u128);
    while file.by_ref().take(1 << 16).read_to_end(&mut block)? > 0 {
        size += block.len();
        block.resize(block.len().next_multiple_of(16), 0);
        for &word in block.as_chunks().0 {
            sum = (sum ^ sum >> 64 ^ u128::from_le_bytes(word)).wrapping_mul(ODD);
        }
        block.clear();
    }
    Ok(format!("{size}-{sum:032x}"))
}
