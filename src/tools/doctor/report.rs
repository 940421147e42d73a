//! The results of the checks, in the form of their JSON.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Area {
    Credentials,
    Permissions,
    Apis,
    Zones,
    Keys,
    State,
    Notify,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Warning,
    Gap,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Check {
    pub area: Area,
    pub subject: String,
    pub status: Status,
    pub message: String,
    pub fix: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub checks: Vec<Check>,
    pub gaps: usize,
    pub warnings: usize,
}

impl Report {
    pub fn ok(&mut self, area: Area, subject: impl Display, message: impl Display) {
        self.add(Status::Ok, area, &subject, &message, Vec::new());
    }

    pub fn warn(&mut self, area: Area, subject: impl Display, message: impl Display, fix: impl Into<Vec<String>>) {
        self.add(Status::Warning, area, &subject, &message, fix.into());
    }

    pub fn gap(&mut self, area: Area, subject: impl Display, message: impl Display, fix: impl Into<Vec<String>>) {
        self.add(Status::Gap, area, &subject, &message, fix.into());
    }

    fn add(&mut self, status: Status, area: Area, subject: &dyn Display, message: &dyn Display, fix: Vec<String>) {
        self.checks.push(Check { area, subject: subject.to_string(), status, message: message.to_string(), fix });
    }

    pub fn has_gap_in(&self, area: Area) -> bool {
        self.checks.iter().any(|check| check.area == area && check.status == Status::Gap)
    }

    /// Sorts and counts. Several checks can run into the same gap, which is then listed once.
    pub fn finish(&mut self) {
        self.checks.sort();
        self.checks.dedup();
        let with = |status| self.checks.iter().filter(|check| check.status == status).count();
        (self.gaps, self.warnings) = (with(Status::Gap), with(Status::Warning));
    }
}
