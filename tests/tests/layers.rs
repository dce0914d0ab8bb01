//! The layers that `docs/architecture.md` draws are those of the code.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| sources(&entry.unwrap().path()))
            .collect(),
        Err(_) => {
            Vec::from_iter((path.extension() == Some("rs".as_ref())).then(|| path.to_owned()))
        }
    }
}

#[test]
fn a_module_imports_only_those_to_its_left() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let drawing = page
        .lines()
        .find_map(|line| line.strip_prefix("query-integrity:"));
    let layers = Vec::from_iter(drawing.unwrap().split('→'));
    let layer = |module: &str| {
        let has = |names: &&str| names.split('|').any(|name| name.trim() == module);
        layers.iter().position(has)
    };

    let (source, mut imports) = (root.join("query-integrity/src"), 0);
    for file in sources(&source) {
        let module = file.strip_prefix(&source).unwrap().iter().next().unwrap();
        let module = Path::new(module).file_stem().unwrap().to_str().unwrap();
        if ["lib", "bin"].contains(&module) {
            continue;
        }
        let own = layer(module).unwrap_or_else(|| panic!("`{module}` is not in the drawing"));
        let text = fs::read_to_string(&file).unwrap();
        for line in text.lines().filter(|line| !line.trim().starts_with("//")) {
            for path in line.split("crate::").skip(1) {
                let other = path
                    .split(|letter: char| !letter.is_alphanumeric())
                    .next()
                    .unwrap();
                let is_allowed = other == module || layer(other).is_some_and(|at| at < own);
                assert!(is_allowed, "{}: {}", file.display(), line.trim());
                imports += 1;
            }
        }
    }
    assert!(imports > 100, "{imports}");
}
