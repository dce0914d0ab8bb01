//! The file in which a test keeps the cases that once failed.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::files;

const HEADER: &str = "\
# Cases on which this test once failed. They run first. Check this file in to share them.
format 1
";

/// What stands before the digest, at the end of a line's comment.
const DIGEST: &str = "; digest ";

/// A case, by what it is generated from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stored {
    pub(super) seed: u64,
    pub(super) case: u64,
    /// A digest of the values that the strategies drew for the case, to notice when they change.
    /// Lines written by the first release have none.
    pub(super) digest: Option<u32>,
}

pub(super) fn read(path: &Path) -> Result<Vec<Stored>, String> {
    match fs::read_to_string(path) {
        Ok(text) => {
            parse(&text).map_err(|(line, cause)| format!("{}:{line}: {cause}", path.display()))
        }
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

fn parse(text: &str) -> Result<Vec<Stored>, (usize, String)> {
    let mut cases = Vec::new();
    // Otherwise a file with a lone CR after each line would be one long comment.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let entry = line
            .split('#')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let malformed = || {
            (
                number,
                format!(
                    "expected `seed NUMBER case NUMBER`, found `{}`",
                    line.trim()
                ),
            )
        };
        match entry.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["format", "1"] => {}
            ["format", other] => {
                return Err((
                    number,
                    format!("format {other} needs a newer query-integrity"),
                ));
            }
            ["seed", seed, "case", case] => {
                let case: u32 = case.parse().map_err(|_| malformed())?;
                cases.push(Stored {
                    seed: seed.parse().map_err(|_| malformed())?,
                    case: case.into(),
                    digest: line
                        .rsplit_once(DIGEST)
                        .and_then(|(_, digits)| u32::from_str_radix(digits.trim(), 16).ok()),
                });
            }
            _ => return Err(malformed()),
        }
    }
    Ok(cases)
}

/// Takes out a line that [`put`] returned, and the file with it if it has no other.
pub(super) fn remove(path: &Path, line: &str) -> std::io::Result<()> {
    match fs::read_to_string(path)?.replacen(line, "", 1) {
        rest if rest == HEADER => fs::remove_file(path),
        rest => files::write(path, &rest),
    }
}

/// Adds a case's line, in place of `earlier` if that is a line which this function returned.
pub(super) fn put(
    path: &Path,
    stored: Stored,
    note: &str,
    earlier: Option<&str>,
) -> std::io::Result<String> {
    let mut text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text?,
    };
    if let Some(earlier) = earlier {
        text = text.replacen(earlier, "", 1);
    }
    text += match text.as_str() {
        "" => HEADER,
        text if text.ends_with('\n') => "",
        _ => "\n",
    };
    let note = note.replace(['\n', '\r'], " ");
    let digest = stored
        .digest
        .map(|digest| format!("{DIGEST}{digest:08x}"))
        .unwrap_or_default();
    let line = format!(
        "seed {} case {} # {note}{digest}\n",
        stored.seed, stored.case
    );
    files::write(path, &(text + &line))?;
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_file_as_an_editor_saves_it() {
        let cases = parse(
            "\u{feff}# note\r\nformat 1\r\n\r\n  Seed 7\tCASE 12 # a row; digest 0000001F \rseed 8 case 1",
        );
        assert_eq!(
            cases,
            Ok(vec![
                Stored {
                    seed: 7,
                    case: 12,
                    digest: Some(31)
                },
                Stored {
                    seed: 8,
                    case: 1,
                    digest: None
                }
            ])
        );
    }

    #[test]
    fn names_the_line_that_it_cannot_read() {
        assert_eq!(parse("format 1\n<<<<<<< HEAD").unwrap_err().0, 2);
        assert_eq!(parse("seed x case 1").unwrap_err().0, 1);
        assert!(parse("format 2").unwrap_err().1.contains("newer"));
    }
}
