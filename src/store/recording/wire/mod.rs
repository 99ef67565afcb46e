//! The payloads of a recording, as types of their own.
//!
//! These types are the file format, so what they read must stay readable. A new JSON key gets
//! `#[serde(default)]`. postcard tells fields and variants apart by position alone, so a new
//! variant goes last, and new data goes into the JSON or after the end of an interval.

mod figures;
mod formula;
mod interval;
mod message;
mod processes;
mod profile;
mod reading;
mod setup;
mod threads;
mod time_split;
pub mod version_1;

pub use interval::{Links, decode_interval, encode_interval};
pub use setup::{decode_setup, encode_setup};
pub use threads::{decode_threads, encode_threads};

/// Why a payload cannot be read. Its checksum was right, so it is not damaged.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(
        "it comes from a newer release, with something that this one does not know ({0}); use a \
         newer pmcwatch"
    )]
    Newer(String),
    /// No release writes this.
    #[error("it is not a valid recording: {0}")]
    Invalid(String),
}

impl From<serde_json::Error> for Unreadable {
    fn from(error: serde_json::Error) -> Self {
        if error.is_data() {
            Self::Newer(error.to_string())
        } else {
            Self::Invalid(error.to_string())
        }
    }
}

impl From<postcard::Error> for Unreadable {
    fn from(error: postcard::Error) -> Self {
        match error {
            // Derived code gives this for a variant past the last.
            postcard::Error::SerdeDeCustom => Self::Newer("a kind of reading or thread".into()),
            _ => Self::Invalid(error.to_string()),
        }
    }
}

/// An enum without fields that is stored under its own names, whatever becomes of its model's.
macro_rules! stored_enum {
    ($name:ident for $model:ty { $($variant:ident = $stored:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
        enum $name {
            $(#[serde(rename = $stored)] $variant),+
        }

        impl From<$model> for $name {
            fn from(model: $model) -> Self {
                match model {
                    $(<$model>::$variant => Self::$variant),+
                }
            }
        }

        impl From<$name> for $model {
            fn from(stored: $name) -> Self {
                match stored {
                    $($name::$variant => Self::$variant),+
                }
            }
        }
    };
}
use stored_enum;
