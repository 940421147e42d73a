//! `undo` under a pause, the file's mode and its scope.

use serde_json::json;

use super::{EVERYTHING, Site, WEB, assert_refuses};
use crate::{
    engine::{Envelope, Origin},
    intake::Command,
    model::Sent,
    store::{State, clock},
    tests::rig::{DNS, SNAPSHOTS, column},
};

#[tokio::test]
async fn only_a_pause_that_is_sent_after_it_stops_an_undo() {
    let site = Site::new(WEB).await;
    site.sweep(EVERYTHING).await;
    let before_pause = Sent { at: Some(clock::now()), message_id: None };
    State::on(site.store.clone()).pause(None, &Sent::default()).await.unwrap();
    let command = serde_json::from_value(site.command(json!({"apply": true}))).unwrap();
    let envelope = Envelope { sent: before_pause, tracking: None };
    let stopped = json!(site.engine("").on_message(&command, &Origin::message("test".into()), &envelope).await);
    assert_eq!(column(&stopped["changes"], "hold"), ["paused"]);
    assert_refuses(&stopped, "1 write could not be undone");

    site.undo("").await;
    assert_eq!(site.labels("web"), json!({}));
    assert_eq!(column(&site.sweep(EVERYTHING).await["changes"], "hold"), ["paused"]);
}

#[tokio::test]
async fn it_never_reaches_past_the_files_mode_or_scope_and_says_so() {
    let site = Site::new(WEB).await;
    site.sweep(&[EVERYTHING, SNAPSHOTS, DNS].concat()).await;
    site.calls();
    let held = site.attempt("mode: report\n").await;
    assert_eq!(column(&held["changes"], "hold"), ["report-mode"; 3]);
    assert_refuses(&held, "3 writes could not be undone");
    assert_refuses(
        &site.attempt("scope: {projects: [net-hub]}\n").await,
        "projects/shop: it is outside the file's scope",
    );
    assert_eq!(site.writes(), [""; 0]);
}

#[test]
fn a_command_that_cannot_mean_anything_is_refused() {
    let now = "2027-01-04T12:00:00Z".parse().unwrap();
    for (fields, why) in [
        (json!({}), "missing field `since`"),
        (json!({"since": "2027-01-05T00:00:00Z"}), "in the future"),
        (json!({"since": "2027-01-04T09:00:00Z", "until": "2027-01-04T08:00:00Z"}), "later than `since`"),
        (json!({"since": "2027-01-04T09:00:00Z", "policy": ""}), "hex digits"),
        (json!({"since": "2027-01-04T09:00:00Z", "dry_run": true, "apply": true}), "unknown field `dry_run`"),
    ] {
        let mut command = fields;
        command["command"] = "undo".into();
        let refusal = format!("{:?}", Command::read(&command, now).unwrap_err());
        assert!(refusal.contains(why), "{refusal}");
    }
}
