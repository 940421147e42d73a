//! The sweep of one project, which goes on in further deliveries for as long as it advances.

use jiff::Timestamp;

use super::{
    Approval, Delivery, Engine, Job, Outcome, Projects, commands::Purpose, hand_on::TARGETS_PER_COMMAND, job::Since,
    refusals,
};
use crate::{
    intake::{Command, MigrateKey, PruneDns, Sweep, SweepPart, Terms},
    model::{Api, Failure, FailureKind, PolicyName, ProjectId, Standing, Target},
    policy::{SharedKeys, Work},
};

/// One disk's snapshots can take several deliveries, during which the cursor stays at that disk.
const MAX_STALLS: u8 = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum SweepKind {
    Sweep,
    /// `prune-dns`, which only looks for VMs that are gone.
    Prune,
    /// `migrate-key` on a project or a folder.
    Migrate,
}

/// A sweep command that is being carried out.
#[derive(Clone, Copy)]
pub struct Sweeping<'a> {
    pub kind: SweepKind,
    pub sweep: &'a Sweep,
    /// When the whole sweep began.
    pub since: Timestamp,
    /// Names the sweep, if it has approved numbers.
    pub approval: Option<&'a str>,
    pub delivery: &'a Delivery<'a>,
}

impl Sweeping<'_> {
    /// Only a real sweep of every policy says how a project stands.
    pub fn is_whole(self) -> bool {
        self.kind == SweepKind::Sweep && !self.sweep.dry_run && self.sweep.policies.is_none()
    }

    /// A part that has not been begun.
    pub fn part(self) -> SweepPart {
        let approval = self.approval.map(String::from);
        SweepPart { since: self.since, shared_keys: true, approval, cursor: None, remainder: None, found_so_far: None }
    }

    fn purpose_of_follow_ups(self) -> Purpose {
        match self.kind {
            SweepKind::Migrate => Purpose::Migrate,
            SweepKind::Sweep | SweepKind::Prune => {
                Purpose::Reconcile(Terms { approval: self.approval.map(String::from), ..self.sweep.terms() })
            }
        }
    }

    /// The message for a part of this sweep.
    pub fn command(self, project: Option<ProjectId>, part: SweepPart) -> Command {
        let Sweep { max_deletes, dry_run, .. } = *self.sweep;
        let folder = self.sweep.folder.clone().filter(|_| project.is_none());
        match self.kind {
            SweepKind::Sweep => Command::Sweep(Sweep { project, folder, part: Some(part), ..self.sweep.clone() }),
            SweepKind::Prune => Command::PruneDns(PruneDns { project, max_deletes, dry_run, part: Some(part) }),
            SweepKind::Migrate => {
                let targets = project.map(Target::Project).into_iter().chain(folder.map(Target::Folder)).collect();
                Command::MigrateKey(MigrateKey { targets, dry_run, part: Some(part) })
            }
        }
    }
}

impl Engine {
    pub(super) async fn sweep(&self, sweep: &Sweep, delivery: &Delivery<'_>) -> Outcome {
        Box::pin(self.spread(SweepKind::Sweep, sweep, delivery)).await
    }

    pub(super) async fn prune(&self, prune: &PruneDns, delivery: &Delivery<'_>) -> Outcome {
        let PruneDns { project, max_deletes, dry_run, part } = prune.clone();
        let sweep = Sweep {
            project,
            folder: None,
            policies: Some([PolicyName::Dns].into()),
            max_deletes,
            max_overwrites: None,
            dry_run,
            part,
        };
        Box::pin(self.spread(SweepKind::Prune, &sweep, delivery)).await
    }

    pub(super) async fn spread(&self, kind: SweepKind, sweep: &Sweep, delivery: &Delivery<'_>) -> Outcome {
        let now = Timestamp::now();
        let since = sweep.part.as_ref().map_or(now, |part| part.since.min(now));
        let name = (sweep.max_deletes.is_some() || sweep.max_overwrites.is_some()).then(|| {
            let given = sweep.part.as_ref().and_then(|part| part.approval.clone());
            let known = given.or(Some(delivery.origin.approval.sweep.clone()).filter(|name| !name.is_empty()));
            known.unwrap_or_else(|| uuid::Uuid::new_v4().to_string())
        });
        let sweeping = Sweeping { kind, sweep, since, approval: name.as_deref(), delivery };
        // A brake's notification that failed is tried again here, and a `resume` is told of by its sweep.
        let brakes_are_due = sweep.part.is_none() && kind == SweepKind::Sweep && !sweep.dry_run;
        let mut of_brakes = Vec::new();
        if brakes_are_due {
            self.warn_if_writes_are_held(delivery).await;
            of_brakes = self.tell_of_brakes(None, delivery).await;
        }
        let mut outcome = match (&sweep.project, &sweep.part) {
            (None, _) => self.fan_out(sweeping).await,
            (Some(project), Some(part)) => self.sweep_project(sweeping, project, part).await,
            (Some(project), None) => self.sweep_project(sweeping, project, &sweeping.part()).await,
        };
        outcome.notifications.extend(of_brakes);
        if let Some(note) = why_empty(&outcome, kind).filter(|_| sweep.part.is_none()) {
            tracing::warn!(why = note, cause = delivery.origin.cause, "the sweep matched nothing");
            if let Some(folder) = sweep.folder.clone().filter(|_| kind == SweepKind::Migrate) {
                outcome.refusals.push(format!("{}: {note}", Target::Folder(folder)));
            }
            outcome.notes.push(note);
        }
        outcome
    }

    pub(super) fn sweep_job(&self, work: Work, sweeping: Sweeping<'_>) -> Job {
        let Sweeping { sweep, since, approval, delivery, .. } = sweeping;
        let mut job = Job { dry_run: sweep.dry_run, since: Since::Sweep(since), ..self.job(work, delivery) };
        job.wanted = self.wanted_of(sweeping);
        job.request.policies = sweep.policies.clone();
        if let Some(name) = approval {
            let Sweep { max_deletes, max_overwrites, .. } = *sweep;
            job.approval = Approval { sweep: name.into(), max_deletes, max_overwrites, covers_everything: false };
        }
        job
    }

    pub(super) async fn sweep_project(&self, sweeping: Sweeping<'_>, project: &ProjectId, part: &SweepPart) -> Outcome {
        let work = match sweeping.kind {
            SweepKind::Sweep => {
                let shared_keys = if part.shared_keys { SharedKeys::ThisSweep } else { SharedKeys::DoneAlready };
                Work::Sweep { project: project.clone(), shared_keys }
            }
            SweepKind::Prune => Work::Prune(project.clone()),
            SweepKind::Migrate => Work::Migrate(Target::Project(project.clone())),
        };
        let job = Job { cursor: part.cursor.clone(), ..self.sweep_job(work, sweeping) };
        let mut outcome = self.run(job, sweeping.delivery).await;
        outcome.projects = Some(tally(project, &outcome));
        let purpose = sweeping.purpose_of_follow_ups();
        if purpose == Purpose::Migrate {
            refusals::note(&mut outcome, &Target::Project(project.clone()));
        }
        let (is_cut_short, mut next) = (outcome.cursor.is_some(), None);
        if self.queue.is_some() && !sweeping.delivery.deadline.is_stopping() {
            pass_stragglers(&mut outcome, sweeping, project);
            next = continuation(&mut outcome, sweeping, project, part);
            self.defer_later(&mut outcome, &purpose, sweeping.sweep.dry_run);
        }
        outcome.unfinished |= outcome.cursor.take().is_some();
        match (self.take_result(sweeping, &mut outcome).await, &mut next) {
            (Some(result), Some(next)) => next.found_so_far = self.keep_for_later(&result, sweeping).await,
            (Some(mut result), None) => {
                if is_cut_short {
                    result.add_gap("the sweep did not get to the end of the project");
                }
                self.keep(&result, sweeping, &mut outcome).await;
            }
            (None, _) => {}
        }
        let was_read = outcome.projects.as_ref().is_some_and(|projects| projects.swept > 0);
        if sweeping.is_whole() && was_read && next.is_none() && !outcome.gave_up && !outcome.wants_retry() {
            tracing::info!(project = project.as_str(), cause = sweeping.delivery.origin.cause, "project swept");
        }
        outcome.follow_ups.extend(next.map(|next| sweeping.command(Some(project.clone()), next)));
        sweeping.delivery.origin.watcher.iter().for_each(|watcher| watcher.finished(project));
        outcome
    }
}

/// A few resources that could not be changed get a `reconcile`. Many are a fault that asking again will not mend, so
/// they wait for the next sweep.
fn pass_stragglers(outcome: &mut Outcome, sweeping: Sweeping<'_>, project: &ProjectId) {
    let stragglers = std::mem::take(&mut outcome.stragglers);
    outcome.unfinished = false;
    if stragglers.len() <= TARGETS_PER_COMMAND {
        outcome.later.extend(stragglers);
        return;
    }
    outcome.gave_up = true;
    let (project, cause) = (project.as_str(), &sweeping.delivery.origin.cause);
    tracing::error!(project, resources = stragglers.len(), cause, "the sweep passed resources that kept failing");
}

/// Turns the cursor into a continuation, or ends a sweep that has stopped advancing.
fn continuation(
    outcome: &mut Outcome,
    sweeping: Sweeping<'_>,
    project: &ProjectId,
    part: &SweepPart,
) -> Option<SweepPart> {
    let mut cursor = outcome.cursor.take()?;
    if let Some(before) = part.cursor.as_ref().filter(|before| before.tracks == cursor.tracks) {
        cursor.stalls = before.stalls.saturating_add(1);
    }
    outcome.leave_retries_to_follow_ups();
    if cursor.stalls == 0 || cursor.stalls <= MAX_STALLS && outcome.totals.applied > 0 {
        return Some(SweepPart { since: sweeping.since, cursor: Some(cursor), found_so_far: None, ..part.clone() });
    }
    let at: Vec<_> = cursor.tracks.values().flatten().map(Target::to_string).collect();
    let message = format!("the sweep no longer advances, so it ends at {}", at.join(" and "));
    tracing::error!(
        project = project.as_str(),
        why = message,
        cause = sweeping.delivery.origin.cause,
        "the sweep gave up"
    );
    outcome.failures.push(Failure {
        kind: FailureKind::Refused,
        api: Api::Compute,
        project: Some(project.clone()),
        consumer: None,
        method: "sweep",
        call: format!("sweep projects/{project}"),
        message,
    });
    None
}

/// Counts one project as swept, out of scope, or closed to Steward.
pub fn tally(project: &ProjectId, outcome: &Outcome) -> Projects {
    let project = match &outcome.standing {
        Standing::OutOfScope => return Projects { out_of_scope: 1, ..Projects::default() },
        Standing::InScope(id) => id,
        Standing::Unknown => project,
    };
    let mut tally = Projects::default();
    for failure in outcome.failures.iter().filter(|failure| failure.project.as_ref() == Some(project)) {
        if failure.kind == FailureKind::ApiDisabled {
            tally.api_disabled.insert(project.clone());
        } else if failure.kind == FailureKind::BillingDisabled {
            tally.billing_disabled.insert(project.clone());
        } else if failure.kind == FailureKind::PermissionDenied {
            tally.permission_denied.insert(project.clone());
        }
    }
    tally.swept = usize::from(
        tally.api_disabled.is_empty() && tally.billing_disabled.is_empty() && tally.permission_denied.is_empty(),
    );
    tally
}

fn why_empty(outcome: &Outcome, kind: SweepKind) -> Option<String> {
    let Projects { swept, queued, out_of_scope, api_disabled, permission_denied, billing_disabled } =
        outcome.projects.as_ref()?;
    let (off, denied, totals) = (api_disabled.len() + billing_disabled.len(), permission_denied.len(), &outcome.totals);
    let looked_at = totals.applied
        + totals.planned
        + totals.held
        + totals.failed
        + totals.findings
        + totals.skips.values().sum::<usize>();
    match (swept + queued, out_of_scope + off + denied, outcome.failures.first()) {
        (0, 0, Some(failure)) => Some(format!("no project was found: {failure}")),
        (0, 0, None) if kind == SweepKind::Prune => Some("the zones hold no record of this deployment".into()),
        (0, 0, None) => {
            Some("no project was found: the organization or folders asked for are empty or do not exist".into())
        }
        (0, ..) => Some(format!(
            "no project could be swept: {out_of_scope} outside the file's scope, {off} with the API off, {denied} with permission denied"
        )),
        _ if looked_at == 0 && *queued == 0 && kind == SweepKind::Sweep => {
            Some(format!("the projects swept ({swept}) hold nothing that the file has a rule for"))
        }
        _ => None,
    }
}
