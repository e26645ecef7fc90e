//! Where readers put what they find, and what they may ask about the source as a whole.

use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use super::Options;
use super::clock::Clock;
use super::date_text::DateOrder;
use super::scanner::Carry;
use super::values::word_after;
use crate::model::{
    Batch, ClusterRef, NodeRecord, Origin, Period, Piece, Record, Scheduler, Scope, Setting, Time, Topic, Zone,
    comparable,
};

const PROBLEMS_KEPT: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub line: u64,
    pub reason: String,
}

/// What reading showed about the source itself.
#[derive(Debug, Default)]
pub struct Findings {
    pub recognised: bool,
    pub skipped: u64,
    /// The first few of the skipped.
    pub problems: Vec<Problem>,
    /// Records of types that jobtrace has no use for.
    pub passed_over: u64,
    pub guessed_year: bool,
    pub zone: Option<Zone>,
    pub newest: Option<Time>,
    first_step: Option<u64>,
    has_jobs: bool,
}

impl Findings {
    pub(super) fn skip(&mut self, problem: Problem) {
        self.skipped += 1;
        if self.problems.len() < PROBLEMS_KEPT {
            self.problems.push(problem);
        }
    }

    pub(super) fn absorb(&mut self, later: Findings) {
        self.recognised |= later.recognised;
        self.skipped += later.skipped;
        self.problems.extend(later.problems);
        self.problems.truncate(PROBLEMS_KEPT);
        self.passed_over += later.passed_over;
        self.guessed_year |= later.guessed_year;
        self.zone = self.zone.or(later.zone);
        self.newest = self.newest.max(later.newest);
        self.first_step = self.first_step.or(later.first_step);
        self.has_jobs |= later.has_jobs;
    }

    /// Steps are passed over in silence, unless they are all there is.
    pub(super) fn report_lone_steps(&mut self) {
        if let Some(line) = self.first_step.filter(|_| !self.has_jobs && self.skipped == 0) {
            let reason = "every id reads as a step, such as 71.0 or 71.batch, and no row as a job: add sacct's -X, or \
                          save the JobID column as text";
            self.skip(Problem { line, reason: reason.into() });
        }
    }
}

pub struct Context<'c> {
    pub options: &'c Options,
    pub path: &'c Path,
    /// The first chunk, which settles questions about the whole.
    pub head: String,
    pub carry_after_head: OnceLock<Carry>,
    source: u32,
    date_order: OnceLock<Option<DateOrder>>,
    year_anchor: OnceLock<Option<Time>>,
    logged_cluster: OnceLock<String>,
    names_steps: OnceLock<bool>,
}

impl<'c> Context<'c> {
    pub fn new(options: &'c Options, path: &'c Path, source: u32, head: String) -> Self {
        let (carry_after_head, date_order, year_anchor, logged_cluster, names_steps) = Default::default();
        Context { options, path, head, source, carry_after_head, date_order, year_anchor, logged_cluster, names_steps }
    }

    pub fn file_name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or("")
    }

    /// One date such as 19/11/2022 settles it for the whole file.
    pub fn date_order(&self) -> Option<DateOrder> {
        static DATE: LazyLock<Regex> = pattern!(r"(?-u)\b(\d\d?)[/-](\d\d?)[/-](?:\d\d){1,2}[ T]\d");
        *self.date_order.get_or_init(|| {
            let past_twelve = |text: &str| text.parse::<u8>().is_ok_and(|number| number > 12);
            self.options.date_order.or_else(|| {
                DATE.captures_iter(&self.head).find_map(|date| match (past_twelve(&date[1]), past_twelve(&date[2])) {
                    (true, false) => Some(DateOrder::DayFirst),
                    (false, true) => Some(DateOrder::MonthFirst),
                    _ => None,
                })
            })
        })
    }

    /// Any fully dated moment in or around the source, for dates that lack their year.
    pub fn year_anchor(&self) -> Option<Time> {
        static EPOCH: LazyLock<Regex> = pattern!(r"(?-u)(?:rectime|ctime|boot_time)=(\d{10})");
        static DAY: LazyLock<Regex> = pattern!(r"(?-u)(?:^|[ -/:-~])(20\d\d)-?([01]\d)-?([0-3]\d)(?:$|[ -/:-~])");
        *self.year_anchor.get_or_init(|| {
            let in_text = || Time::from_epoch(EPOCH.captures(&self.head)?[1].parse().ok()?);
            let in_name = || {
                let day = DAY.captures(self.file_name())?;
                let day =
                    chrono::NaiveDate::from_ymd_opt(day[1].parse().ok()?, day[2].parse().ok()?, day[3].parse().ok()?)?;
                Some(Time(day.and_hms_opt(12, 0, 0)?.and_utc().timestamp()))
            };
            self.options.taken_at.or_else(in_text).or_else(in_name).or(self.options.year_hint)
        })
    }

    /// Whether some ids are plainly steps, so that their column was not saved as numbers.
    pub fn names_steps(&self) -> bool {
        static STEP: LazyLock<Regex> = pattern!(r"(?-u)\d\.(?:batch|extern|\w{1,5}\+)");
        *self.names_steps.get_or_init(|| STEP.is_match(&self.head))
    }

    /// slurmctld names its cluster only when it starts.
    pub fn logged_cluster(&self) -> &str {
        self.logged_cluster.get_or_init(|| {
            let start = memchr::memmem::find(self.head.as_bytes(), b"slurmctld version ");
            let line = start.and_then(|start| self.head[start..].lines().next());
            let name = line.and_then(|line| word_after(line, " started on cluster ")).unwrap_or("");
            name.split('(').next().unwrap_or("").to_owned()
        })
    }
}

pub struct Sink<'c> {
    pub context: &'c Context<'c>,
    pub clock: Clock<'c>,
    /// The last `date` seen in a paste.
    pub pasted_date: Option<Time>,
    /// The id in the row before, if that had a user or a partition.
    pub last_owned_job: String,
    batch: Batch,
    current: usize,
    findings: Findings,
}

impl<'c> Sink<'c> {
    pub fn new(context: &'c Context<'c>) -> Self {
        let clock = Clock::new(context, context.options.zone_of(&ClusterRef::default()));
        Sink {
            context,
            clock,
            pasted_date: None,
            last_owned_job: String::new(),
            batch: Vec::new(),
            current: 0,
            findings: Findings::default(),
        }
    }

    /// Says whose output follows. A reader calls this before it reads times, since the cluster decides the zone.
    pub fn open(&mut self, scheduler: Scheduler, name: &str) {
        let is_it = |(cluster, _): &(ClusterRef, Piece)| {
            cluster.scheduler == scheduler && comparable(&cluster.name) == comparable(name)
        };
        if self.batch.get(self.current).is_some_and(is_it) {
            return;
        }
        self.current = self.batch.iter().position(is_it).unwrap_or_else(|| {
            self.batch.push((ClusterRef { scheduler, name: name.to_owned() }, Piece::default()));
            self.batch.len() - 1
        });
        let zone = self.context.options.zone_of(&self.batch[self.current].0);
        self.clock.set_zone(zone);
        self.findings.zone.get_or_insert(zone);
    }

    /// The source is scheduler output, though it may hold no records.
    pub fn recognise(&mut self) {
        self.findings.recognised = true;
    }

    pub fn origin(&self, line: u64) -> Origin {
        Origin { source: self.context.source, line: line + self.context.options.lines_before }
    }

    pub fn cover(&mut self, topic: Topic, records: u64, period: Option<Period>) -> &mut Piece {
        self.recognise();
        let piece = &mut self.batch[self.current].1;
        piece.note(topic, records, period);
        piece
    }

    pub fn job(&mut self, topic: Topic, record: &mut Record, line: u64) {
        self.findings.has_jobs = true;
        self.clock.settle(record, || None);
        let origin = self.origin(line);
        let period = if topic == Topic::JobSnapshot { Period::spanning(record.at) } else { record.period() };
        self.cover(topic, 1, period).push(record, origin);
    }

    pub fn node(&mut self, topic: Topic, record: NodeRecord, line: u64) {
        let origin = self.origin(line);
        let period = Period::spanning(record.at.into_iter().chain(record.until));
        self.cover(topic, 1, period).nodes.push(NodeRecord { origin, ..record });
    }

    pub fn setting(&mut self, scope: Scope, name: &str, (key, value): (&str, &str), line: u64) {
        let (at, origin) = (self.snapshot_time(None, None), self.origin(line));
        let setting = Setting {
            scope,
            name: name.to_owned(),
            key: key.to_ascii_lowercase(),
            value: value.to_owned(),
            at,
            origin,
        };
        if scope == Scope::Listing {
            self.batch[self.current].1.settings.push(setting);
        } else {
            self.cover(Topic::Settings, 1, Period::spanning(at)).settings.push(setting);
        }
    }

    pub fn skip(&mut self, line: u64, reason: impl Into<String>) {
        self.findings.skip(Problem { line: self.origin(line).line, reason: reason.into() });
    }

    pub fn step(&mut self, line: u64) {
        self.findings.first_step = self.findings.first_step.or(Some(self.origin(line).line));
    }

    pub fn pass_over(&mut self) {
        self.recognise();
        self.findings.passed_over += 1;
    }

    /// When a snapshot was taken: by its content (`exact`), a `date` before it, its file name, or at the least `floor`.
    pub fn snapshot_time(&mut self, exact: Option<Time>, floor: Option<Time>) -> Option<Time> {
        let pasted = self.pasted_date.filter(|date| floor <= Some(*date));
        self.context.options.taken_at.or(exact).or(pasted).or_else(|| self.time_in_name()).or(floor)
    }

    fn time_in_name(&mut self) -> Option<Time> {
        static STAMP: LazyLock<Regex> =
            pattern!(r"(?-u)(20\d\d)-?(\d\d)-?(\d\d)(?:[T_ -]?(\d\d)[:-]?(\d\d)[:-]?(\d\d)?(Z)?)?(?:$|[ -/:-~])");
        let name = self.context.file_name();
        let stamp = name.contains("20").then(|| STAMP.captures(name))??;
        let [year, month, day, hour, minute, second] =
            [1, 2, 3, 4, 5, 6].map(|i| stamp.get(i).map_or("00", |part| part.as_str()));
        let utc = stamp.get(7).map_or("", |mark| mark.as_str());
        Clock::new(self.context, self.clock.zone())
            .lenient(&format!("{year}-{month}-{day}T{hour}:{minute}:{second}.0{utc}"))
    }

    pub fn finish(mut self) -> (Batch, Findings) {
        self.batch.retain(|(_, piece)| !piece.topics.is_empty() || !piece.settings.is_empty());
        let periods = self.batch.iter().flat_map(|(_, piece)| piece.topics.values()).filter_map(|(_, period)| *period);
        self.findings.newest = periods.map(|period| period.to).max().filter(|_| !self.clock.guessed_year);
        self.findings.guessed_year = self.clock.guessed_year;
        (self.batch, self.findings)
    }
}
