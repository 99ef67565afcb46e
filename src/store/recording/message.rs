//! Version 1 stores a warning or a reason as its words alone.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::message::{Unavailable, Warning, Wording};

/// In version 1, the summary ends at the first `: `.
fn wording(text: &str) -> Wording {
    match text.split_once(": ") {
        Some((summary, remedy)) => Wording::new("recorded", summary, remedy),
        None => Wording::brief("recorded", text),
    }
}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Warning {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::Recorded(wording(&String::deserialize(deserializer)?)))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredReason {
    Event { denied: bool, reason: String },
    Topdown(String),
}

impl Serialize for Unavailable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredReason::Event { denied: self.is_denial(), reason: self.to_string() }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Unavailable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (denied, reason) = match StoredReason::deserialize(deserializer)? {
            StoredReason::Event { denied, reason } => (denied, reason),
            StoredReason::Topdown(reason) => (false, reason),
        };
        Ok(Self::Recorded { denied, wording: wording(&reason) })
    }
}
