//! Whether each notify rule's webhook has a URL. Only `test-notify` can show that a destination takes messages.

use super::{Area, Report};
use crate::{
    config::{Config, Destination},
    engine::notify::url_in,
};

pub fn check(report: &mut Report, config: &Config) {
    for rule in &config.notify {
        let Destination::Webhook(variable) = rule.destination() else { continue };
        let subject = format!("rule {}", rule.name);
        match url_in(&variable) {
            Ok(_) => report.ok(Area::Notify, subject, format!("{variable} holds a URL; `send test-notify` tries it")),
            Err(why) => report.gap(Area::Notify, subject, why, [format!("export {variable}=URL")]),
        }
    }
}
