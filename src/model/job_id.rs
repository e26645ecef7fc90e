//! Job ids in every shape the schedulers print: `71`, `75_3`, `75_[1-4%1]`, `76+1`, `368[2].head`.

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Scheduler {
    #[default]
    Slurm,
    Pbs,
}

/// Which member of a job number is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    #[default]
    Whole,
    /// The number is Slurm's raw id, so it may stand for a task or component of another number.
    Raw,
    Task(u32),
    Component(u32),
    /// Array tasks that are still one record.
    Range,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId<'a> {
    pub number: u64,
    pub part: Part,
    pub range: &'a str,
    pub server: &'a str,
}

fn leading_number(text: &str) -> Option<(u64, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (head, rest) = text.split_at(digits);
    (1..=15).contains(&digits).then(|| (head.bytes().fold(0, |n, digit| n * 10 + u64::from(digit - b'0')), rest))
}

impl<'a> JobId<'a> {
    pub fn new(number: u64, part: Part) -> Self {
        JobId { number, part, ..JobId::default() }
    }

    /// Which of the jobs that share its number this is.
    pub fn member(&self) -> (Part, Option<&'a str>) {
        (self.part, super::comparable(self.range))
    }

    /// A step (`74.batch`) is not a job id.
    pub fn slurm(text: &'a str) -> Option<Self> {
        let (number, rest) = leading_number(text)?;
        let part = match rest.as_bytes() {
            [] => Part::Whole,
            [b'_', b'[', ..] => {
                let range = rest[2..].trim_end_matches(']');
                let valid = range.bytes().all(|byte| byte.is_ascii_digit() || b",-:%.+".contains(&byte));
                return valid.then_some(JobId { number, part: Part::Range, range, server: "" });
            }
            [b'_', b'0'..=b'9', ..] => Part::Task(rest[1..].parse().ok()?),
            [b'+', b'0'..=b'9', ..] => Part::Component(rest[1..].parse().ok()?),
            _ => return None,
        };
        Some(JobId::new(number, part))
    }

    pub fn pbs(text: &'a str) -> Option<Self> {
        let (number, rest) = leading_number(text)?;
        let (index, server) = rest.split_once('.').unwrap_or((rest, ""));
        let part = match index {
            "" => Part::Whole,
            "[]" => Part::Range,
            // Torque 2.3 and older wrote `368-2`.
            _ => Part::Task(index.strip_prefix('-').or(index.strip_prefix('[')?.strip_suffix(']'))?.parse().ok()?),
        };
        (!server.contains(' ')).then_some(JobId { number, part, range: "", server })
    }

    /// An id as a person types it, for either scheduler.
    pub fn typed(text: &'a str) -> Option<Self> {
        let job = text.split_once('.').map_or(text, |(job, _step)| job);
        JobId::slurm(text).or_else(|| JobId::pbs(text)).or_else(|| JobId::slurm(job))
    }

    pub fn label(&self, scheduler: Scheduler) -> String {
        let JobId { number, range, server, .. } = self;
        let job = match (self.part, scheduler) {
            (Part::Whole | Part::Raw, _) => number.to_string(),
            (Part::Task(task), Scheduler::Slurm) => format!("{number}_{task}"),
            (Part::Task(task), Scheduler::Pbs) => format!("{number}[{task}]"),
            (Part::Component(offset), _) => format!("{number}+{offset}"),
            (Part::Range, Scheduler::Slurm) => format!("{number}_[{range}]"),
            (Part::Range, Scheduler::Pbs) => format!("{number}[]"),
        };
        if server.is_empty() { job } else { format!("{job}.{server}") }
    }
}

/// The tasks named by `1-9%2`, `1,3,7-9` or `0-20:2`. Never expanded up front, so its size costs nothing.
#[derive(Debug)]
pub struct TaskRange(Vec<(u32, u32, u32)>);

impl TaskRange {
    /// Slurm's own ceiling for MaxArraySize.
    pub const MAX_INDEX: u32 = 4_000_001;

    pub fn is_past_the_limit(text: &str) -> bool {
        text.split(|c: char| !c.is_ascii_digit())
            .any(|index| !index.is_empty() && !index.parse::<u32>().is_ok_and(|index| index <= Self::MAX_INDEX))
    }

    /// None when the text was cut or is past the limit.
    pub fn parse(text: &str) -> Option<TaskRange> {
        let items = text.split('%').next()?.split(',').map(|item| {
            let (span, step) = item.split_once(':').unwrap_or((item, "1"));
            let (low, high) = span.split_once('-').unwrap_or((span, span));
            let (low, high, step) = (low.parse().ok()?, high.parse().ok()?, step.parse().ok()?);
            (low <= high && high <= Self::MAX_INDEX && step > 0).then_some((low, high, step))
        });
        items.collect::<Option<_>>().map(TaskRange).filter(|range| range.count() <= u64::from(Self::MAX_INDEX) + 1)
    }

    pub fn contains(&self, task: u32) -> bool {
        self.0.iter().any(|&(low, high, step)| (low..=high).contains(&task) && (task - low).is_multiple_of(step))
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|&(low, high, step)| u64::from((high - low) / step) + 1).sum()
    }

    pub fn tasks(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().flat_map(|&(low, high, step)| (low..=high).step_by(step as usize))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_print_as_they_were_read() {
        for text in ["71", "75_3", "75_[4-90%2]", "76+1"] {
            assert_eq!(JobId::slurm(text).unwrap().label(Scheduler::Slurm), text);
        }
        for text in ["7904", "320.head", "368[2].head.example.org", "368[].head"] {
            assert_eq!(JobId::pbs(text).unwrap().label(Scheduler::Pbs), text);
        }
    }

    #[test]
    fn steps_and_cut_ids_are_not_jobs() {
        for text in ["74.batch", "74.0", "123456789+", "75_", "x", ""] {
            assert_eq!(JobId::slurm(text), None, "{text}");
        }
    }

    #[test]
    fn ranges_honour_steps_and_refuse_damage() {
        let range = TaskRange::parse("0-20:5,33%2").unwrap();
        assert_eq!(range.tasks().collect::<Vec<_>>(), [0, 5, 10, 15, 20, 33]);
        assert!(range.contains(15) && !range.contains(16));
        assert!(TaskRange::parse("100-2").is_none());
        assert!(TaskRange::parse("0-4000000000").is_none());
    }
}
