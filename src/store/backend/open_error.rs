//! Why a store cannot be opened.

use std::path::PathBuf;

use crate::cloud::SetupError;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot keep the state in {}: it is not a folder", .0.display())]
    NotAFolder(PathBuf),
    #[error("cannot keep the state in {}: {reason}", path.display())]
    Folder { path: PathBuf, reason: String },
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error("cannot open the state store: {0}")]
    Store(#[from] object_store::Error),
}
