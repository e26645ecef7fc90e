//! Job states of both schedulers.

use strum::IntoEnumIterator;

/// In order of progress. Stored by position, so a new variant needs a migration.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::EnumIter,
    strum::FromRepr,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    /// A word that jobtrace does not know; the record keeps it.
    #[strum(serialize = "UNKNOWN")]
    Other,
    Pending,
    Queued,
    Held,
    Waiting,
    RequeueHold,
    RequeueFed,
    ResvDelHold,
    SpecialExit,
    Expediting,
    Resizing,
    Configuring,
    Running,
    Suspended,
    Stopped,
    Signaling,
    Completing,
    StageOut,
    Exiting,
    Revoked,
    Completed,
    Failed,
    Cancelled,
    Timeout,
    Deadline,
    OutOfMemory,
    BootFail,
    Requeued,
    Preempted,
    NodeFail,
}

impl State {
    /// Reads a full word, one of squeue's codes, or a word that a table cut (`OUT_OF_ME+`), in any letter case.
    pub fn parse(word: &str) -> Option<State> {
        use State::*;
        if let Ok(state) = word.parse() {
            return Some(state);
        }
        let word = word.to_ascii_uppercase();
        Some(match word.as_str() {
            "PD" => Pending,
            "R" => Running,
            "S" => Suspended,
            "CD" => Completed,
            "CA" => Cancelled,
            "F" => Failed,
            "TO" => Timeout,
            "NF" => NodeFail,
            "PR" => Preempted,
            "BF" => BootFail,
            "DL" => Deadline,
            "OOM" => OutOfMemory,
            "CG" => Completing,
            "SO" => StageOut,
            "CF" => Configuring,
            "RS" => Resizing,
            "RQ" | "REQUEUED_CRON" => Requeued,
            "RF" => RequeueFed,
            "RH" => RequeueHold,
            "SE" => SpecialExit,
            "ST" => Stopped,
            "RV" => Revoked,
            "RD" => ResvDelHold,
            "SI" => Signaling,
            _ => {
                let stem = word.trim_end_matches('+');
                let mut fits = State::iter().filter(|state| stem.len() >= 4 && state.word().starts_with(stem));
                return fits.next().filter(|_| fits.next().is_none());
            }
        })
    }

    /// How a PBS job ended. The same negative code means different things in Torque and PBS Pro.
    pub fn of_pbs_exit(code: i32, pbs_pro: bool) -> State {
        match (code, pbs_pro) {
            (0, _) => State::Completed,
            (-6..=-4, _) | (-14 | -20, true) => State::NodeFail,
            (-10, false) | (-27 | -26, true) => State::OutOfMemory,
            (-12 | -11, false) | (-29 | -28, true) => State::Timeout,
            _ => State::Failed,
        }
    }

    pub fn word(self) -> &'static str {
        self.into()
    }

    pub fn is_waiting(self) -> bool {
        (State::Pending..=State::Expediting).contains(&self)
    }

    pub fn is_running(self) -> bool {
        (State::Resizing..=State::Exiting).contains(&self)
    }

    pub fn has_ended(self) -> bool {
        self >= State::Revoked
    }

    /// The run was cut short from outside, so another may follow.
    pub fn is_interruption(self) -> bool {
        self >= State::BootFail
    }
}
