//! What `plan` and `apply` share: their flags, run in process as the same commands that the topic carries.

use std::sync::Arc;

use super::{
    options::{Connection, Output},
    progress::SweepProgressBar,
};
use crate::{
    engine::{Approval, Detail, Origin},
    intake::Command,
    model::Target,
};

#[derive(clap::Args)]
pub struct Request<O: clap::Args = Output> {
    /// Look only at these targets; each is a resource name, a self link, projects/P or folders/N [default: the whole scope]
    #[arg(value_name = "TARGET")]
    pub targets: Vec<Target>,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub output: O,
    /// Also list the resources that are compliant, that no rule selects or that have nothing to copy; a sweep otherwise only counts them
    #[arg(long)]
    all: bool,
    /// Approve this many removals across all projects, even with the brake on
    #[arg(long, value_name = "N")]
    max_deletes: Option<usize>,
    /// Approve this many label overwrites across all projects, even with the brake on
    #[arg(long, value_name = "N")]
    max_overwrites: Option<usize>,
    /// Names this run, so that its second looks share its approval.
    #[arg(skip = uuid::Uuid::new_v4().to_string())]
    id: String,
}

impl<O: clap::Args> Request<O> {
    pub fn command(&self, dry_run: bool) -> Command {
        Command::for_targets(self.targets.clone(), dry_run)
    }

    /// With a progress bar.
    pub fn origin(&self, cause: &str) -> Origin {
        Origin { watcher: Some(Arc::new(SweepProgressBar::new())), ..self.unwatched_origin(cause) }
    }

    pub fn unwatched_origin(&self, cause: &str) -> Origin {
        let detail = if self.all { Detail::Everything } else { Detail::Notable };
        let Self { max_deletes, max_overwrites, .. } = *self;
        let approval = Approval { sweep: self.id.clone(), max_deletes, max_overwrites, covers_everything: false };
        Origin { cause: cause.into(), detail, watcher: None, approval }
    }
}
