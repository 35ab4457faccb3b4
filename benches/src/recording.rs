//! Workloads from a folder of recorded streams, to check the generated ones against.

use std::{fs, path::Path};

use outboard_testkit::Wire;

use crate::{Result, workload::Workload};

const WIRES: [(&str, Wire); 3] = [("anthropic", Wire::Anthropic), ("responses", Wire::Responses), ("chat", Wire::Chat)];

/// One for each `WIRE-NAME.sse`, with the answer's text from `WIRE-NAME.txt`.
pub fn all(folder: &str) -> Result<Vec<Workload>> {
    let entries = fs::read_dir(folder).map_err(|error| format!("{folder}: {error}"))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "sse"));
    paths.sort();
    if paths.is_empty() {
        return Err(format!("{folder} has no .sse file").into());
    }
    paths.iter().map(|path| one(path)).collect()
}

fn one(path: &Path) -> Result<Workload> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let wire = WIRES.into_iter().find(|(prefix, _)| name.starts_with(prefix));
    let (_, wire) = wire.ok_or_else(|| format!("the name {name} must start with anthropic, responses or chat"))?;
    let read = |path: &Path| fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()));
    Ok(Workload::new(&name, wire, read(path)?, read(&path.with_extension("txt"))?))
}
