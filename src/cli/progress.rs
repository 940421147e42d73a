//! The progress bar of a sweep.

use indicatif::{ProgressBar, ProgressStyle};

use crate::{engine::Watcher, model::ProjectId};

/// Spent on standard error, and only on a terminal.
#[derive(Debug)]
pub struct SweepProgressBar(ProgressBar);

impl SweepProgressBar {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{bar:30} {pos}/{len} projects {wide_msg}").expect("the template is valid");
        Self(ProgressBar::new(0).with_style(style).with_finish(indicatif::ProgressFinish::AndClear))
    }
}

impl Watcher for SweepProgressBar {
    fn found(&self, projects: usize) {
        self.0.inc_length(projects as u64);
    }

    fn finished(&self, project: &ProjectId) {
        self.0.set_message(project.to_string());
        self.0.inc(1);
    }
}
