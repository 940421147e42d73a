//! The frozen folder of one release, and how its recorded files come to be.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

use super::{breaks::assert_listed, facts::Facts};
use crate::process::Folder;

/// Names a release's binary. Recorded files that do not exist yet are then written from it; none is ever replaced.
const RECORD_WITH: &str = "STEWARD_RECORD_WITH";

/// The release whose interfaces are pinned.
const PINNED: &str = "dd177c0";

pub struct Release(PathBuf);

impl Release {
    pub fn pinned() -> Self {
        Self::named(PINNED)
    }

    pub fn named(commit: &str) -> Self {
        Self(root().join(commit))
    }

    /// The releases that have this subfolder. One that adds nothing to an earlier release's leaves it out.
    pub fn with(subfolder: &str) -> Vec<Self> {
        let all: Vec<_> = entries(&root()).into_iter().filter(|path| path.join(subfolder).is_dir()).map(Self).collect();
        assert!(!all.is_empty(), "no release has {subfolder}");
        all
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn yaml<T: DeserializeOwned>(&self, name: &str) -> T {
        serde_saphyr::from_str(&fs::read_to_string(self.path(name)).unwrap()).unwrap()
    }

    /// A scratch copy of one of the release's subfolders, in which today's binary runs. Its policy files have had the
    /// changelog's upgrade step for VMs that exist already.
    pub fn folder(&self, name: &str) -> Folder {
        let folder = self.unchanged(name);
        for file in entries(&folder.path("")) {
            let text = fs::read_to_string(&file).unwrap_or_default();
            if text.lines().any(|line| line.starts_with("scope:")) {
                fs::write(file, format!("{text}\nsafe_to_write: 'maker == \"unknown\"'\n")).unwrap();
            }
        }
        folder
    }

    pub fn unchanged(&self, name: &str) -> Folder {
        Folder::copy_of(&self.path(name))
    }

    /// The text of a recorded file. To make the file, `record` runs the release's binary in a copy of `inputs`.
    pub fn recorded(&self, name: &str, inputs: &str, record: impl FnOnce(Folder) -> String) -> String {
        let path = self.path(name);
        if let Some(binary) = released_binary().filter(|_| !path.exists()) {
            let text = record(self.unchanged(inputs).using(binary));
            // Several tests may record one file at once, and none may read half of it.
            let draft = tempfile::NamedTempFile::new_in(&self.0).unwrap();
            fs::write(&draft, text).unwrap();
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            draft.persist(&path).unwrap();
        }
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }
}

/// Fails unless all that `observe` saw of the pinned release is seen of today's binary, or is a listed break. It gets
/// a way to make copies of `probes`. Returns the pin.
pub fn assert_kept(interface: &str, observe: impl Fn(&dyn Fn() -> Folder) -> Facts) -> String {
    let (release, name) = (Release::pinned(), format!("interfaces/{interface}.txt"));
    let record = |_| observe(&|| release.unchanged("probes").using(released_binary().unwrap())).to_string();
    let pinned = release.recorded(&name, "probes", record);
    assert!(!pinned.trim().is_empty(), "{name} is empty");
    assert_listed(interface, &pinned, &observe(&|| release.folder("probes")).lacks(&pinned));
    pinned
}

fn released_binary() -> Option<PathBuf> {
    std::env::var_os(RECORD_WITH).map(|binary| fs::canonicalize(binary).unwrap())
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")
}

/// What a folder holds, in order. An empty one is an error, since a loop over it would test nothing.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    paths.sort();
    paths
}
