//! Shows which plan is running, on standard error.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::tools::terraform_check::Write;

pub struct PlanProgress(ProgressBar);

impl PlanProgress {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {msg}: {pos} reads in {elapsed}").expect("the template is valid");
        Self(ProgressBar::new_spinner().with_style(style).with_finish(indicatif::ProgressFinish::AndClear))
    }

    pub fn read_counter(&self) -> impl Fn() + Send + Sync + use<> {
        let bar = self.0.clone();
        move || bar.inc(1)
    }

    /// Without a terminal, each plan gets a line.
    pub fn begin(&self, shown: Option<Write>) {
        let message = match shown {
            None => "Planning with the disks as they are",
            Some(Write::Labels) => "Planning as if Steward had labelled the disks",
            Some(Write::Schedules) => "Planning as if Steward had attached schedules",
        };
        if self.0.is_hidden() {
            eprintln!("{message}");
        }
        self.0.reset();
        self.0.set_message(message);
        self.0.enable_steady_tick(Duration::from_millis(200));
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}
