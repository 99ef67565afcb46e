//! The flags that say which parts of a run are counted.

use std::time::Duration;

use super::counting::parse_interval;
use crate::error::UsageError;
use crate::sampler::{ControlEnds, Delay, Endpoint, Window};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Timing")]
pub struct WindowArgs {
    /// Start to count after this time. With -1, when --control says so
    #[arg(short = 'D', long, value_name = "MS", allow_negative_numbers = true)]
    #[arg(value_parser = parse_delay)]
    delay: Option<Delay>,
    /// Obey `enable` and `disable` from fifo:PATH[,ACK_PATH] or fd:N[,ACK_N]
    #[arg(long, value_name = "CHANNEL", value_parser = parse_control)]
    control: Option<ControlEnds>,
    /// Stop after counting for this long, and end a launched command
    #[arg(long, value_name = "MS", value_parser = parse_interval)]
    timeout: Option<Duration>,
}

impl WindowArgs {
    pub fn window(&self) -> Result<Window, UsageError> {
        if self.delay == Some(Delay::UntilEnabled) && self.control.is_none() {
            let remedy =
                "-D -1 waits for `enable`, which nothing can send: add --control fifo:PATH";
            return Err(UsageError(remedy.into()));
        }
        let delay = self.delay.filter(|delay| *delay != Delay::For(Duration::ZERO));
        Ok(Window { delay, control: self.control.clone(), timeout: self.timeout })
    }
}

fn parse_delay(text: &str) -> Result<Delay, String> {
    match text.trim() {
        "-1" => Ok(Delay::UntilEnabled),
        "0" => Ok(Delay::For(Duration::ZERO)),
        time => parse_interval(time).map(Delay::For),
    }
}

fn parse_control(text: &str) -> Result<ControlEnds, String> {
    const REMEDY: &str = "give fifo:PATH[,ACK_PATH] or fd:N[,ACK_N]";
    let (kind, ends) = text.trim().split_once(':').ok_or(REMEDY)?;
    let endpoint = |end: &str| match kind {
        "fifo" if !end.is_empty() => Ok(Endpoint::Fifo(end.into())),
        "fd" => end.trim().parse().map(Endpoint::Descriptor).map_err(|_| REMEDY),
        _ => Err(REMEDY),
    };
    let (commands, answers) = ends.split_once(',').unwrap_or((ends, ""));
    let answers = if answers.is_empty() { None } else { Some(endpoint(answers)?) };
    Ok(ControlEnds { commands: endpoint(commands)?, answers })
}
