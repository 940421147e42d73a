//! Runs the user's Terraform or OpenTofu. What it prints can hold secrets, and never reaches the terminal.

use std::{
    ffi::OsString,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Output, Stdio},
    time::Duration,
};

use miette::{IntoDiagnostic, WrapErr, bail, miette};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::progress::PlanProgress;
use crate::tools::terraform_check::{Plan, Planner, Write, environment, explain_failure, plan_arguments};

/// How long the program gets to end its providers after an interrupt. A kill would leave them running.
const GRACE: Duration = Duration::from_secs(5);

pub struct Program<'a> {
    pub path: PathBuf,
    pub folder: PathBuf,
    pub arguments: Vec<String>,
    pub stop: CancellationToken,
    pub progress: &'a PlanProgress,
}

impl Planner for Program<'_> {
    async fn plan(&self, view_url: &str, shown: Option<Write>) -> miette::Result<Plan> {
        self.progress.begin(shown);
        // The folder goes, with the plan in it, however this function ends.
        let scratch = tempfile::Builder::new().prefix("steward-").permissions(Permissions::from_mode(0o700)).tempdir();
        let scratch = scratch.into_diagnostic().wrap_err("cannot make a temporary folder")?;
        let file = scratch.path().join("plan");
        let planned = self.run(plan_arguments(&self.arguments, &file), view_url).await?;
        if !planned.status.success() {
            return Err(self.failure("plan", &planned, shown));
        }
        let printed = self.run(vec!["show".into(), "-json".into(), file.into()], view_url).await?;
        if !printed.status.success() {
            return Err(self.failure("show", &printed, None));
        }
        Plan::parse(&printed.stdout)
    }
}

impl Program<'_> {
    async fn run(&self, arguments: Vec<OsString>, view_url: &str) -> miette::Result<Output> {
        // A path is relative to where Steward was started, and a bare name is looked up.
        let is_path = self.path.components().count() > 1;
        let mut command =
            Command::new(if is_path { std::path::absolute(&self.path).into_diagnostic()? } else { self.path.clone() });
        command.args(arguments).envs(environment(view_url)).current_dir(&self.folder).kill_on_drop(true);
        let child =
            (command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()).map_err(|error| {
                miette!("cannot run {}: {error}; install it, or name another with --program", self.path.display())
            })?;
        let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let mut output = std::pin::pin!(child.wait_with_output());
        tokio::select! {
            biased;
            () = self.stop.cancelled() => {}
            output = &mut output => return output.into_diagnostic(),
        }
        // Terraform finishes its reads after one signal, and stops at once after a second.
        for wait in [Duration::from_secs(1), GRACE] {
            _ = id.map(|id| kill_process(id, Signal::TERM));
            if tokio::time::timeout(wait, &mut output).await.is_ok() {
                break;
            }
        }
        bail!("interrupted")
    }

    fn failure(&self, command: &str, output: &Output, shown: Option<Write>) -> miette::Report {
        let program = self.path.display();
        let when = shown.map(|write| format!(" once the disks had Steward's {write}")).unwrap_or_default();
        let mut lines =
            vec![format!("`{program} {command}` failed{when} ({}), so nothing is known to be safe.", output.status)];
        let printed = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        lines.extend(explain_failure(&printed.join("\n")));
        let advice = if shown.is_none() { format!(" Run `{program} plan` to see it.") } else { String::new() };
        lines.push(format!("Its output is not shown, since it can hold secrets.{advice}"));
        miette!("{}", lines.join("\n"))
    }
}
