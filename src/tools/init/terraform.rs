//! What the oldest Terraform provider in use means for writes to a boot disk.

use std::{fmt, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    None,
    Unknown,
    /// Major and minor.
    Version(u32, u32),
}

impl Provider {
    fn is_in(self, versions: impl std::ops::RangeBounds<(u32, u32)>) -> bool {
        matches!(self, Self::Version(major, minor) if versions.contains(&(major, minor)))
    }

    /// From 7.3 a label that Terraform does not know is at worst stripped again. Before, it can replace the VM.
    pub fn tolerates_boot_disk_labels(self) -> bool {
        self.is_in((7, 3)..)
    }

    /// `goog-terraform-provisioned` is set by default only from 6.0.
    pub fn leaves_no_mark(self) -> bool {
        self.is_in(..(6, 0))
    }

    /// Lines short enough for a comment in the file.
    pub fn cautions(self) -> Vec<&'static str> {
        let mut lines = vec![
            "A label or a snapshot schedule on a boot disk can make Terraform REPLACE the VM.",
            "Steward knows Terraform's VMs by the label goog-terraform-provisioned, and by default leaves their boot",
            "disks alone. The label's absence proves nothing: providers before 6.0 do not set it by default, later ones",
            "set it only on what they create, and it can be switched off. Exempt such VMs, or add the label to the VM itself.",
        ];
        if self.leaves_no_mark() {
            lines.push("Your provider is older than 6.0, so the label and snapshot rules each say `mode: report` too.");
        }
        if self.is_in(..(6, 6)) {
            lines.push("With providers 6.3 to 6.5, a schedule replaces the VM even if its configuration names none.");
        }
        if self.tolerates_boot_disk_labels() {
            lines.push("From provider 7.3 a label can at worst be stripped again, so the label rule says");
            lines.push("`terraform: enforce`. A schedule can replace a VM on every version.");
            lines.push(
                "Take that line out if Pulumi, Config Connector or Crossplane manages any VM: it covers them too.",
            );
        }
        lines
    }
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "none" | "no" => Ok(Self::None),
            "unknown" => Ok(Self::Unknown),
            // As `terraform version` prints it, or as a lower bound in `required_providers`.
            version => {
                let version = version.trim_start_matches(['v', '~', '>', '=', ' ']);
                match version.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>().as_deref() {
                    Ok(&[major]) => Ok(Self::Version(major, 0)),
                    Ok(&[major, minor] | &[major, minor, _]) => Ok(Self::Version(major, minor)),
                    _ => Err("write the google provider's version, such as 6.12, or `none` or `unknown`".into()),
                }
            }
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Unknown => f.write_str("unknown"),
            Self::Version(major, minor) => write!(f, "{major}.{minor}"),
        }
    }
}
