//! `steward plan`: prints what would change, and writes nothing.

use std::{path::PathBuf, process::ExitCode};

use super::{
    markdown,
    options::ConfigFile,
    output::{print, print_json},
    render,
    request::Request,
    review,
    source::Files,
};
use crate::{
    engine::{Engine, Origin, Outcome},
    tools::review::{Review, Sides, abandoned, risks, share_one_reading},
};

const DRIFT: u8 = 3;
const CAUSE: &str = "steward plan";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    request: Request<Output>,
    /// Exit with code 3 if anything would change or, with --against, if anything differs
    #[arg(long)]
    check: bool,
    /// Count the changes by rule and action, with a few examples of each, removals and overwrites first
    #[arg(long)]
    summary: bool,
    /// Show only what the policy file does differently from this older one
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    #[command(flatten)]
    files: Files,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(clap::Args)]
struct Output {
    /// Print text for people, JSON for scripts or Markdown for a pull request
    #[arg(long, default_value = "text")]
    output: Format,
}

pub async fn run(args: Args) -> miette::Result<ExitCode> {
    let (request, connection) = (&args.request, &args.request.connection);
    let new = connection.file.load()?;
    let command = request.command(true);
    let plan = async |engine: &Engine, origin: Origin| engine.on_command(&command, &origin).await;
    let Some(path) = &args.against else {
        let source = args.files.open(connection, &[&new]).await?;
        return args.show_plan(plan(&source.engine(new)?, request.origin(CAUSE)).await);
    };
    let mut old = ConfigFile { config: path.clone() }.load()?;
    // A pause or a brake is no difference between the files.
    old.state = new.state.clone();
    let source = args.files.open(connection, &[&new, &old]).await?;
    let [new, old] = share_one_reading([new, old], |config| source.engine(config))?;
    // Side by side, because each engine paces its calls, even those that the other has made.
    let origin = || request.unwatched_origin(CAUSE);
    let (new_plan, old_plan) =
        tokio::join!(Box::pin(plan(&new, request.origin(CAUSE))), Box::pin(plan(&old, origin())));
    let has_failed = new_plan.has_failed() || old_plan.has_failed();
    let sides = Sides::of(&new_plan, &old_plan);
    let mut review = Review::against(new_plan, old_plan);
    review.whole.risks = risks(&review, &sides, &new, &old, &origin()).await;
    if request.targets.is_empty() {
        review.whole.abandoned = abandoned(&new, &old, &origin()).await;
    }
    args.show_review(&review, has_failed)
}

impl Args {
    fn show_plan(&self, outcome: Outcome) -> miette::Result<ExitCode> {
        let has_failed = outcome.has_failed();
        match (self.request.output.output, self.summary) {
            (Format::Text, false) => print(render::outcome(&outcome))?,
            (Format::Json, false) => print_json(&outcome)?,
            (Format::Markdown, _) | (_, true) => return self.show_review(&Review::of(outcome), has_failed),
        }
        Ok(self.exit_code(has_failed, !outcome.changes.is_empty()))
    }

    fn show_review(&self, review: &Review, has_failed: bool) -> miette::Result<ExitCode> {
        match (self.request.output.output, self.summary) {
            (Format::Text, false) => print(review::in_full(review)),
            (Format::Text, true) => print(review::summary(&review.summary())),
            (Format::Json, false) => print_json(review),
            (Format::Json, true) => print_json(&review.summary()),
            (Format::Markdown, false) => print(markdown::in_full(&review.summary())),
            (Format::Markdown, true) => print(markdown::summary(&review.summary())),
        }?;
        Ok(self.exit_code(has_failed, review.has_news()))
    }

    fn exit_code(&self, has_failed: bool, has_news: bool) -> ExitCode {
        match (has_failed, self.check && has_news) {
            (true, _) => ExitCode::FAILURE,
            (false, true) => DRIFT.into(),
            (false, false) => ExitCode::SUCCESS,
        }
    }
}
