//! `send --wait`: follows a command's receipts, from each part to those that it published.

use std::{fmt, time::Duration};

use futures::{StreamExt, stream};
use serde::Serialize;

use crate::{
    model::{
        Tracking,
        text::{count, plain},
    },
    store::{
        Found, Unreachable,
        archive::{Receipt, Receipts},
    },
};

const POLL: Duration = Duration::from_secs(1);
const READS_AT_ONCE: usize = 16;
const PROBLEMS_LISTED: usize = 20;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Ending {
    #[default]
    Done,
    Failed,
    TimedOut,
}

#[derive(Default, Serialize)]
pub struct Progress {
    outcome: Ending,
    parts_finished: usize,
    parts_left: usize,
    applied: usize,
    planned: usize,
    held: usize,
    failed: usize,
    findings: usize,
    problems: Vec<String>,
    not_undone: usize,
    first_not_undone: Vec<String>,
}

impl Progress {
    pub async fn follow(receipts: &Receipts, command: Tracking, timeout: Duration) -> Self {
        let (mut progress, mut left, mut outage) = (Self::default(), vec![command], None);
        let follow = async {
            while !left.is_empty() {
                tokio::time::sleep(POLL).await;
                outage = progress.poll(receipts, &mut left).await.err();
            }
        };
        if tokio::time::timeout(timeout, follow).await.is_err() {
            progress.outcome = Ending::TimedOut;
            progress.problems.extend(outage.map(|error| error.to_string()));
        }
        Self { parts_left: left.len(), ..progress }
    }

    async fn poll(&mut self, receipts: &Receipts, left: &mut Vec<Tracking>) -> Result<(), Unreachable> {
        let read = async |part: Tracking| receipts.read(&part).await.map(|found| (part, found));
        let mut found = stream::iter(receipts.finished(left).await?).map(read).buffer_unordered(READS_AT_ONCE);
        while let Some((part, receipt)) = found.next().await.transpose()? {
            let receipt = match receipt {
                Found::Sound(receipt) => receipt,
                Found::Missing => continue,
                Found::Damaged(damage) => {
                    let problems = vec![format!("a part's receipt cannot be read: {damage}")];
                    Receipt { has_failed: true, problems, ..Receipt::default() }
                }
            };
            left.retain(|other| *other != part);
            left.extend(self.add(receipt));
        }
        Ok(())
    }

    /// Returns the further parts that the receipt names.
    fn add(&mut self, receipt: Receipt) -> Vec<Tracking> {
        self.parts_finished += 1;
        self.applied += receipt.applied;
        self.planned += receipt.planned;
        self.held += receipt.held;
        self.failed += receipt.failed;
        self.findings += receipt.findings;
        if receipt.has_failed {
            self.outcome = Ending::Failed;
        }
        self.problems.extend(receipt.problems);
        self.problems.truncate(PROBLEMS_LISTED);
        self.not_undone += receipt.not_undone;
        self.first_not_undone.extend(receipt.first_not_undone);
        self.first_not_undone.truncate(PROBLEMS_LISTED);
        receipt.parts
    }

    pub fn has_succeeded(&self) -> bool {
        self.outcome == Ending::Done
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { outcome, parts_finished, parts_left, applied, planned, held, failed, findings, problems, .. } = self;
        self.first_not_undone.iter().try_for_each(|line| writeln!(f, "not undone: {}", plain(line)))?;
        problems.iter().try_for_each(|problem| writeln!(f, "error {}", plain(problem)))?;
        writeln!(
            f,
            "Changes: {applied} applied, {planned} planned, {held} held, {failed} failed. Findings: {findings}."
        )?;
        if self.not_undone > 0 {
            writeln!(f, "Not undone: {}. The agent's log has each, with its reason.", self.not_undone)?;
        }
        match (outcome, parts_finished) {
            (Ending::Done, _) => write!(f, "Done, in {}.", count(*parts_finished, "part")),
            (Ending::Failed, _) => write!(f, "Failed, in {}.", count(*parts_finished, "part")),
            (Ending::TimedOut, 0) => {
                write!(f, "No agent has finished the command yet. See that one is running, with this same state store.")
            }
            (Ending::TimedOut, _) => {
                write!(f, "Stopped waiting with {} left. The command goes on.", count(*parts_left, "part"))
            }
        }
    }
}
