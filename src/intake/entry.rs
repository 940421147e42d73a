//! The fields of an audit entry that intake reads. A null counts as absent.

use serde::{Deserialize, Deserializer, de::IgnoredAny};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    pub log_name: Option<String>,
    pub insert_id: Option<String>,
    pub timestamp: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub operation: Operation,
    #[serde(rename = "protoPayload", deserialize_with = "or_default")]
    pub call: Call,
    #[serde(deserialize_with = "or_default")]
    pub resource: Resource,
    /// A member `command` makes it a command, whatever else it holds.
    #[serde(rename = "command", deserialize_with = "is_present")]
    pub is_command: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Operation {
    #[serde(deserialize_with = "or_default")]
    pub first: bool,
    #[serde(deserialize_with = "or_default")]
    pub last: bool,
}

#[derive(Debug, Default, Deserialize)]
pub struct Call {
    #[serde(rename = "serviceName")]
    pub service: Option<String>,
    #[serde(rename = "methodName")]
    pub method: Option<String>,
    #[serde(rename = "resourceName")]
    pub resource_name: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub status: Status,
    #[serde(default, rename = "requestMetadata", deserialize_with = "or_default")]
    pub request_metadata: RequestMetadata,
    #[serde(default, rename = "authenticationInfo", deserialize_with = "or_default")]
    pub caller: Caller,
}

#[derive(Debug, Default, Deserialize)]
pub struct RequestMetadata {
    #[serde(rename = "callerSuppliedUserAgent")]
    pub user_agent: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Caller {
    #[serde(rename = "principalEmail")]
    pub email: Option<String>,
    /// All that a federated identity has.
    #[serde(rename = "principalSubject")]
    pub subject: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Status {
    /// 0 is success.
    #[serde(default, deserialize_with = "or_default")]
    pub code: i64,
}

#[derive(Debug, Default, Deserialize)]
pub struct Resource {
    #[serde(default, deserialize_with = "or_default")]
    pub labels: ResourceLabels,
}

#[derive(Debug, Default, Deserialize)]
pub struct ResourceLabels {
    pub project_id: Option<String>,
    pub instance_id: Option<String>,
    pub disk_id: Option<String>,
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(value: D) -> Result<T, D::Error> {
    Option::deserialize(value).map(Option::unwrap_or_default)
}

fn is_present<'de, D: Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(value).map(|_| true)
}
