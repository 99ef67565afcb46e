//! A message is stored as its code and its words, so those of any release can be replayed.

use serde::{Deserialize, Serialize};

use super::version_1;
use crate::message::{Message, Unavailable, Warning, Wording};

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a kind of message")]
pub enum StoredMessage {
    Coded {
        code: String,
        summary: String,
        remedy: Option<String>,
        /// Of a reason: more privilege would help.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        denied: bool,
    },
    Version1(version_1::Message),
}

impl StoredMessage {
    fn new(Wording { code, summary, remedy }: Wording, denied: bool) -> Self {
        Self::Coded { code: code.into(), summary, remedy, denied }
    }

    pub fn warning(warning: &Warning) -> Self {
        Self::new(warning.wording(), false)
    }

    pub fn reason(reason: &Unavailable) -> Self {
        Self::new(reason.wording(), reason.is_denial())
    }

    pub fn into_warning(self) -> Warning {
        Warning::Recorded(self.into_wording())
    }

    pub fn into_reason(self) -> Unavailable {
        let denied = match &self {
            Self::Coded { denied, .. } => *denied,
            Self::Version1(message) => message.is_denial(),
        };
        Unavailable::Recorded { denied, wording: self.into_wording() }
    }

    fn into_wording(self) -> Wording {
        match self {
            Self::Coded { code, summary, remedy, .. } => {
                Wording { code: code.into(), summary, remedy }
            }
            Self::Version1(message) => message.wording(),
        }
    }
}
