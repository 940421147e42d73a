//! Where the state is kept, as the policy file or `--state` names it.

use std::{fmt, path::PathBuf, str::FromStr};

use object_store::path::Path;
use url::Url;

use super::serde_as_text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StoreLocation {
    Folder(PathBuf),
    Bucket { bucket: String, prefix: Path },
}

serde_as_text!(StoreLocation);

impl StoreLocation {
    /// The same place, with a relative path taken from `folder`.
    pub fn relative_to(&self, folder: &std::path::Path) -> Self {
        match self {
            Self::Folder(path) => Self::Folder(folder.join(path)),
            Self::Bucket { .. } => self.clone(),
        }
    }
}

impl FromStr for StoreLocation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            Some(("gs", rest)) => in_bucket(rest.strip_prefix("//").ok_or("write gs://BUCKET/PREFIX")?),
            Some(("file", rest)) => {
                let url = Url::parse(text).ok().filter(|url| url.query().is_none() && url.fragment().is_none());
                let path = url.filter(|_| rest.starts_with('/')).and_then(|url| url.to_file_path().ok());
                path.map(Self::Folder).ok_or("write file:///PATH, with three slashes and no query".into())
            }
            _ if text.is_empty() || text.contains("://") => Err("write gs://BUCKET/PREFIX or a folder's path".into()),
            _ if text.starts_with('~') => Err("`~` is not expanded here; write the folder's whole path".into()),
            _ => Ok(Self::Folder(text.into())),
        }
    }
}

fn in_bucket(text: &str) -> Result<StoreLocation, String> {
    let (bucket, prefix) = text.split_once('/').unwrap_or((text, ""));
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let has_plain_ends = bucket.starts_with(is_plain) && bucket.ends_with(is_plain);
    if !(has_plain_ends
        && (3..=222).contains(&bucket.len())
        && bucket.chars().all(|c| is_plain(c) || "-_.".contains(c)))
    {
        return Err(
            "a bucket's name is at least three lower-case letters, digits, hyphens, underscores and dots".into()
        );
    }
    let prefix = Path::parse(prefix).map_err(|_| "a prefix has no empty part, `.`, `..` or control character")?;
    Ok(StoreLocation::Bucket { bucket: bucket.into(), prefix })
}

impl fmt::Display for StoreLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Bucket { bucket, prefix } if prefix.as_ref().is_empty() => write!(f, "gs://{bucket}"),
            Self::Bucket { bucket, prefix } => write!(f, "gs://{bucket}/{prefix}"),
        }
    }
}
