//! `steward send`: checks a command as the agent will, and publishes it. A pause also goes straight into the store.

use std::{process::ExitCode, time::Duration};

use miette::{IntoDiagnostic, WrapErr, miette};
use serde_json::{Value, json};

use super::{
    commands::Which,
    options::{Connection, Format, Output},
    output::{print, print_json},
    waiting::Progress,
};
use crate::{
    cloud::pubsub::{Queue, Topic},
    config::{Heading, MAX_FILE_BYTES, input::read_text},
    intake::{Command, PauseWrites},
    model::{StoreLocation, TopicName, Tracking},
    store::{State, archive::Receipts},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Which,
    /// Publish the command to this topic
    #[arg(long, global = true, env = "STEWARD_COMMANDS_TOPIC", value_name = "projects/P/topics/T")]
    commands_topic: Option<TopicName>,
    /// Ask the agent to log the changes that it would make, without making them
    #[arg(long, global = true)]
    dry_run: bool,
    /// Print the message instead of publishing it
    #[arg(long, global = true)]
    print: bool,
    /// Follow the command to its end, through the agent's state store, and exit by its outcome
    #[arg(long, global = true)]
    wait: bool,
    /// With --wait, give up after this long
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 3600)]
    timeout: u32,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args) -> miette::Result<ExitCode> {
    let Args { connection, commands_topic, .. } = &args;
    let command = args.command.clone().into_command(args.dry_run)?;
    if args.print {
        return print(command.message(None)).map(|()| ExitCode::SUCCESS);
    }
    // Opened before anything is published, so that a mistake here sends nothing. But no mistake holds up a pause.
    let receipts = args.wait.then(|| receipts(connection)).transpose();
    let receipts = if let Command::Pause(_) = command { receipts } else { Ok(receipts?) };
    let tracking = args.wait.then(|| Tracking::of_new_command(uuid::Uuid::new_v4(), jiff::Timestamp::now()));
    let publish = publish(commands_topic.clone(), command.message(tracking.as_ref()));
    let Delivered { message_id, paused_in, is_sure } = match &command {
        Command::Pause(PauseWrites { reason, dry_run: false }) => pause(connection, reason, publish).await?,
        _ => Delivered { message_id: Some(publish.await?), paused_in: None, is_sure: true },
    };

    let is_text = args.output.output == Format::Text;
    let mut answer = json!({"message_id": message_id, "command": command.message(None)});
    if let Some(store) = &paused_in {
        answer["paused_in"] = json!(store);
        is_text.then(|| print(format_args!("Paused in {store}. Every write stops within 15 seconds."))).transpose()?;
    }
    if let Some(id) = message_id.as_ref().filter(|_| is_text) {
        print(format_args!("Published {} as message {id}.", command.message(None)))?;
    }
    let mut has_succeeded = is_sure;
    // A pause that is in the store holds already, and its message may be far back in the queue.
    if paused_in.is_none()
        && let Some((receipts, tracking)) = receipts?.zip(tracking)
    {
        let progress = Progress::follow(&receipts, tracking, Duration::from_secs(args.timeout.into())).await;
        has_succeeded = progress.has_succeeded();
        answer["result"] = json!(progress);
        is_text.then(|| print(progress)).transpose()?;
    }
    if !is_text {
        print_json(&answer)?;
    }
    Ok(if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Delivered {
    message_id: Option<String>,
    paused_in: Option<StoreLocation>,
    /// False if the store refused a pause, so that only its message is under way.
    is_sure: bool,
}

async fn publish(topic: Option<TopicName>, message: Value) -> miette::Result<String> {
    let topic = topic.ok_or(miette!("name the topic with --commands-topic or STEWARD_COMMANDS_TOPIC"))?;
    let publish = async { Topic::connect(topic).await?.publish(message.to_string().into()).await };
    publish.await.into_diagnostic().wrap_err("cannot publish the command")
}

/// Goes both ways at once, so that neither can hold up the other. The message puts the pause into the agent's log.
async fn pause(
    connection: &Connection,
    reason: &Option<String>,
    publish: impl Future<Output = miette::Result<String>>,
) -> miette::Result<Delivered> {
    let (stored, published) = tokio::join!(store_pause(connection, reason.clone()), publish);
    let may_wait = "The pause is only a message, which may wait behind sweeps; add --wait to see it arrive.";
    match (stored, published) {
        (Ok(Some(store)), published) => {
            let message_id = published.inspect_err(|error| eprintln!("No message was sent: {error:#}")).ok();
            Ok(Delivered { message_id, paused_in: Some(store), is_sure: true })
        }
        (Ok(None), published) => {
            let message_id = Some(published?);
            eprintln!("There is no policy file here that names its `state`. {may_wait}");
            Ok(Delivered { message_id, paused_in: None, is_sure: true })
        }
        (Err(error), Ok(id)) => {
            eprintln!("{error:#}\n{may_wait}");
            Ok(Delivered { message_id: Some(id), paused_in: None, is_sure: false })
        }
        (Err(store), Err(topic)) => Err(miette!("nothing is paused\n{store:#}\n{topic:#}")),
    }
}

/// Returns the store, or nothing if none is known.
async fn store_pause(connection: &Connection, reason: Option<String>) -> miette::Result<Option<StoreLocation>> {
    let Some(Heading { id, state }) = heading(connection)? else { return Ok(None) };
    let Some(store) = connection.named_store(state.as_ref()) else { return Ok(None) };
    let state = State::open(&store, id.as_str(), connection.api_endpoint.as_ref()).into_diagnostic()?;
    state.request_pause(reason).await.into_diagnostic().wrap_err_with(|| format!("cannot pause in {store}"))?;
    Ok(Some(store))
}

fn receipts(connection: &Connection) -> miette::Result<Receipts> {
    let in_file = if connection.state.is_none() { heading(connection)?.and_then(|it| it.state) } else { None };
    let store = connection.named_store(in_file.as_ref());
    let store = store.ok_or(miette!("--wait needs the agent's --state, or a policy file that names its `state`"))?;
    Receipts::open(&store, connection.api_endpoint.as_ref()).into_diagnostic()
}

/// A command can be sent with no policy file at hand.
fn heading(connection: &Connection) -> miette::Result<Option<Heading>> {
    let path = &connection.file.config;
    if !path.exists() && path != "-" {
        return Ok(None);
    }
    Ok(Some(Heading::parse(&path.display().to_string(), &read_text(path, MAX_FILE_BYTES)?)?))
}
