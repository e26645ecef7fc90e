//! Node states: a base state and flags, however the source spelled them (`drain*`, `IDLE+DRAIN`, `down,offline`).

use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, serde::Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum NodeClass {
    Working,
    Idle,
    Unavailable,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    HasJobs,
    Free,
    /// Running jobs go on, but none start.
    Closing,
    /// Out of use through a fault.
    Broken,
    /// Out of use for now, as planned.
    Away,
    Neutral,
}

/// Full name, other spellings, effect and meaning.
const WORDS: &[(&str, &[&str], Effect, &str)] = {
    use Effect::*;
    &[
        ("ALLOCATED", &["ALLOC", "JOB-EXCLUSIVE", "JOB-BUSY", "BUSY"], HasJobs, "fully in use"),
        ("MIXED", &["MIX", "RUNNING", "JOB-SHARING"], HasJobs, "partly in use"),
        ("COMPLETING", &["COMP", "+"], HasJobs, "jobs are finishing"),
        ("IDLE", &[], Free, "no jobs"),
        ("FREE", &[], Free, "has free slots"),
        ("DOWN", &[], Broken, "out of service"),
        ("DRAIN", &["DRAINED", "OFFLINE"], Closing, "takes no new jobs"),
        ("DRAINING", &["DRNG"], Closing, "finishes its jobs and takes no new ones"),
        ("FAIL", &[], Closing, "expected to fail, so takes no new jobs"),
        ("FAILING", &["FAILG"], Closing, "expected to fail; finishes its jobs and takes no new ones"),
        ("NOT_RESPONDING", &["*", "NO_RESPOND", "STALE", "UNRESOLVABLE"], Broken, "does not answer"),
        ("STATE-UNKNOWN", &["MOM-LIST-NOT-SENT"], Broken, "is not yet in touch with the server"),
        ("INVALID_REG", &["INVAL", "INVALID"], Broken, "registered with less than it is configured to have"),
        ("FUTURE", &["FUTR"], Away, "configured for later use"),
        ("MAINTENANCE", &["MAINT", "$"], Away, "in a maintenance reservation"),
        ("RESERVED", &["RESV", "RESERVE", "RESV-EXCLUSIVE"], Away, "in a reservation"),
        ("REBOOT_REQUESTED", &["REBOOT", "BOOT", "@"], Away, "will be rebooted"),
        ("REBOOT_ISSUED", &["^"], Away, "is being rebooted"),
        ("BLOCKED", &["BLOCK"], Away, "blocked by an exclusive job in its topology block"),
        ("PERFCTRS", &["NPC"], Away, "its network performance counters are in use"),
        ("POWERING_UP", &["#", "PROVISIONING"], Away, "is powering up"),
        ("POWERING_DOWN", &["%", "POWRING_DN", "POWRNG_DN"], Away, "is powering down"),
        ("POWERED_DOWN", &["~", "POWERED_DN", "POWER", "SLEEP"], Neutral, "powered down to save energy"),
        ("POWER_DOWN", &["!", "POW_DN"], Neutral, "will be powered down"),
        ("POWER_UP", &["POW_UP"], Away, "will be powered up"),
        ("PLANNED", &["PLND", "-"], Neutral, "earmarked for a waiting job"),
        ("CLOUD", &[], Neutral, "a cloud node"),
        ("EXTERNAL", &["EXT"], Neutral, "managed outside this cluster"),
        ("DYNAMIC", &["DYNAMIC_NORM", "DYNAMIC_FUTURE"], Neutral, "added at run time"),
        ("RESUME", &["RESM", "UNDRAIN"], Neutral, "asked to return to service"),
        ("CANCEL_REBOOT", &["CANC_R", "REBOOT_CANCELED"], Neutral, "its reboot was called off"),
        ("ERROR", &["ERR"], Neutral, "in an error state"),
        ("UNKNOWN", &["UNK", "?", "N/A"], Neutral, "state not yet known"),
    ]
};

#[derive(Clone, Debug, Default)]
pub struct NodeState {
    known: Vec<usize>,
    unknown: Vec<String>,
}

impl NodeState {
    pub fn parse(text: &str) -> NodeState {
        let mut state = NodeState::default();
        let text = text.trim().to_ascii_uppercase();
        for word in text.split(['+', ',', ' ']).filter(|word| !word.is_empty()) {
            let stem = word.trim_end_matches(['*', '~', '#', '!', '%', '$', '@', '^', '-']);
            state.add(stem);
            word[stem.len()..].split_inclusive(|_| true).for_each(|suffix| state.add(suffix));
        }
        if text.ends_with('+') && state.has("ALLOCATED") {
            state.add("+");
        }
        state
    }

    fn add(&mut self, word: &str) {
        match WORDS.iter().position(|(name, others, ..)| *name == word || others.contains(&word)) {
            Some(index) => self.known.push(index),
            None => self.unknown.push(word.to_owned()),
        }
    }

    pub fn is_known(&self) -> bool {
        !self.known.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.known.iter().any(|&index| WORDS[index].0 == name)
    }

    fn any(&self, effect: Effect) -> bool {
        self.known.iter().any(|&index| WORDS[index].2 == effect)
    }

    pub fn has_jobs(&self) -> bool {
        self.any(Effect::HasJobs) || self.has("DRAINING") || self.has("FAILING")
    }

    pub fn is_drained(&self) -> bool {
        self.any(Effect::Closing)
    }

    pub fn is_dead(&self) -> bool {
        self.any(Effect::Broken)
    }

    /// It will take no job until someone sees to it.
    pub fn is_unhealthy(&self) -> bool {
        self.is_dead() || self.is_drained()
    }

    pub fn class(&self) -> NodeClass {
        // A reservation keeps out new jobs; those inside it are work all the same.
        let away = self.known.iter().any(|&index| WORDS[index].2 == Effect::Away && WORDS[index].0 != "RESERVED");
        match () {
            _ if self.is_dead() || away => NodeClass::Unavailable,
            _ if self.has_jobs() => NodeClass::Working,
            _ if self.is_drained() || self.has("RESERVED") => NodeClass::Unavailable,
            _ if self.any(Effect::Free) || self.has("PLANNED") => NodeClass::Idle,
            _ if self.has("POWERED_DOWN") || self.has("POWER_DOWN") => NodeClass::Unavailable,
            _ => NodeClass::Unknown,
        }
    }

    pub fn meaning(&self) -> String {
        let unknown = self.unknown.iter().map(|word| format!("{word} is not a state that jobtrace knows"));
        self.known.iter().unique().map(|&index| WORDS[index].3.to_owned()).chain(unknown).join("; ")
    }
}

#[cfg(test)]
mod tests {
    use super::NodeClass::*;
    use super::*;

    #[test]
    fn every_spelling_has_its_class() {
        let classes = [
            (Working, "alloc ALLOCATED+ mix mix- comp drng failg MIXED+DRAIN ALLOCATED+RESERVED job-exclusive"),
            (Idle, "idle idle~ idle! plnd IDLE+CLOUD+POWERED_DOWN free"),
            (Unavailable, "idle* alloc@ mix$ idle# idle% boot^ drain IDLE+DRAIN DOWN*+DRAIN inval resv down,offline"),
            (Unavailable, "futr maint npc block fail pow_dn pow_up powered_dn down~"),
            (Unknown, "unk n/a CLOUD SHINY resm"),
        ];
        for (class, states) in classes {
            for state in states.split(' ') {
                assert_eq!(NodeState::parse(state).class(), class, "{state}");
            }
        }
    }

    #[test]
    fn flags_are_put_in_words() {
        assert_eq!(NodeState::parse("drain*").meaning(), "takes no new jobs; does not answer");
    }
}
