//! Takes names out of conclusions before anything is drawn from them, so that no rendering can let one slip.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::analysis::Overview;
use crate::model::{Cause, Evidence, Explanation, Hit, Incident, IncidentStory, Job, NodeRecord, Pattern, Stuck};

#[derive(Default)]
pub struct Mask {
    /// Everybody else is left unnamed.
    only_user: Option<String>,
    redact: bool,
    /// Every name on record, since an administrator's free text can mention any of them.
    users: HashSet<String>,
    accounts: HashSet<String>,
    job_names: HashSet<String>,
    /// The words in what administrators typed about nodes.
    typed_words: HashSet<String>,
    /// The jobs of `only_user`.
    own_jobs: HashSet<String>,
    aliases: RefCell<HashMap<&'static str, HashMap<String, usize>>>,
}

impl Mask {
    pub fn new(only_user: Option<String>, redact: bool) -> Mask {
        Mask { only_user, redact, ..Mask::default() }
    }

    /// Comes before `learn`.
    pub fn learn_from_nodes(&mut self, records: &[NodeRecord]) {
        for record in records {
            self.users.extend(Some(record.by.clone()).filter(|by| !by.is_empty() && by != "slurm"));
            let words = record
                .reason
                .split(|c: char| !c.is_alphanumeric() && !"._-".contains(c))
                .map(|word| word.trim_end_matches('.'));
            self.typed_words
                .extend(words.flat_map(|word| word.split(['.', '_', '-']).chain([word])).map(str::to_owned));
        }
    }

    pub fn learn(&mut self, job: Job) {
        let is_interrupted = job.interruptions().next().is_some();
        let askers =
            job.interruptions().filter(|told| told.cause != Cause::Preempted).filter_map(|told| told.by.clone());
        self.users.extend(askers);
        self.own_jobs.extend((job.user.is_some() && job.user == self.only_user).then_some(job.label));
        // Job names can be as many as jobs, so only those that could come up are kept.
        self.job_names.extend(job.name.filter(|name| is_interrupted || self.typed_words.contains(name)));
        self.users.extend(job.user);
        self.accounts.extend(job.account);
    }

    pub fn is_active(&self) -> bool {
        self.redact || self.only_user.is_some()
    }

    /// Numbered in order of appearance, which gives nothing away.
    fn alias(&self, kind: &'static str, name: &str) -> String {
        let mut aliases = self.aliases.borrow_mut();
        let known = aliases.entry(kind).or_default();
        let next = known.len() + 1;
        format!("{kind}-{}", known.entry(name.to_owned()).or_insert(next))
    }

    pub fn user_alias(&self, name: &str) -> String {
        match &self.only_user {
            Some(own) if own != name => "someone".into(),
            _ if self.redact => self.alias("user", name),
            _ => name.to_owned(),
        }
    }

    fn user(&self, name: &mut Option<String>) {
        *name = name.as_deref().map(|name| self.user_alias(name));
    }

    fn label(&self, kind: &'static str, name: &mut Option<String>) {
        *name = name.take().map(|name| if self.redact { self.alias(kind, &name) } else { name });
    }

    fn word(&self, word: &str, with_job_names: bool) -> Option<String> {
        match () {
            _ if self.users.contains(word) => Some(self.user_alias(word)),
            _ if self.redact && self.accounts.contains(word) => Some(self.alias("account", word)),
            _ if self.redact && with_job_names && self.job_names.contains(word) => Some(self.alias("name", word)),
            _ => None,
        }
    }

    /// Text that somebody typed. Job names are looked for only there: many are ordinary words.
    fn words(&self, text: &str, is_typed: bool) -> String {
        static PATH: LazyLock<Regex> = pattern!(r#"(^|[\s=:('"])~?/[^\s,;)'"]+"#);
        static WORD: LazyLock<Regex> = pattern!(r"[\w.-]*\w");
        static PART: LazyLock<Regex> = pattern!(r"[^._-]+");
        static JOB: LazyLock<Regex> = pattern!(r"\b[Jj]ob (\d[\w.+\[\]]*[\w\]]|\d)");
        let text = if self.redact { PATH.replace_all(text, "$1(path)") } else { text.into() };
        let text = JOB.replace_all(
            &text,
            |job: &Captures| if self.is_own(&job[1]) { job[0].to_owned() } else { "another job".into() },
        );
        let parts = |word: &str| {
            PART.replace_all(word, |part: &Captures| {
                self.word(&part[0], is_typed).unwrap_or_else(|| part[0].to_owned())
            })
            .into_owned()
        };
        WORD.replace_all(&text, |word: &Captures| self.word(&word[0], is_typed).unwrap_or_else(|| parts(&word[0])))
            .into_owned()
    }

    fn is_own(&self, job: &str) -> bool {
        self.only_user.is_none() || self.own_jobs.contains(job)
    }

    fn typed(&self, text: &mut Option<String>) {
        *text = text.as_deref().map(|text| self.words(text, true));
    }

    /// jobtrace's own sentence, which quotes typed text after a colon.
    fn sentence(&self, text: &mut String) {
        *text = match text.split_once(": ") {
            Some((own, quoted)) => format!("{}: {}", self.words(own, false), self.words(quoted, true)),
            None => self.words(text, false),
        };
    }

    fn evidence(&self, lines: &mut [Evidence]) {
        for line in lines {
            self.sentence(&mut line.says);
            // A job's output file is named by its owner.
            let is_standard = [
                "sacct", "slurm", "scontrol", "sinfo", "squeue", "jobcomp", "qstat", "pbsnodes", "maui", "check",
                "tracejob",
            ]
            .iter()
            .any(|start| line.source.starts_with(start));
            line.source = if self.redact && !is_standard {
                self.alias("file", &line.source)
            } else {
                self.words(&line.source, false)
            };
        }
    }

    fn by(&self, cause: Cause, by: &mut Option<String>) {
        if cause == Cause::Preempted { *by = by.take().filter(|job| self.is_own(job)) } else { self.user(by) }
    }

    fn job(&self, job: &mut Job) {
        self.user(&mut job.user);
        self.label("account", &mut job.account);
        self.label("name", &mut job.name);
        (job.details.output, job.details.group) = (None, None);
        job.first_submission.not_before.take_if(|(_, number)| !self.is_own(&number.to_string()));
        job.first_submission.not_after.take_if(|(_, number)| !self.is_own(&number.to_string()));
        job.attempts.iter_mut().for_each(|attempt| attempt.cancelled_by = None);
        self.evidence(&mut job.notes);
        for told in job.restarts.iter_mut().chain(&mut job.killed) {
            self.by(told.cause, &mut told.by);
            self.typed(&mut told.reason);
            self.evidence(&mut told.evidence);
        }
    }

    fn hit(&self, hit: &mut Hit) {
        self.user(&mut hit.user);
        self.label("account", &mut hit.account);
        self.by(hit.cause, &mut hit.by);
    }

    fn incident(&self, incident: &mut Incident) {
        incident.users.retain(|user| self.only_user.as_ref().is_none_or(|own| own == user));
        incident.users.iter_mut().for_each(|user| *user = self.user_alias(user));
        [&mut incident.requeued, &mut incident.killed].into_iter().for_each(|jobs| jobs.retain(|job| self.is_own(job)));
    }

    fn stuck(&self, stuck: &mut Stuck) {
        let requirements = stuck.narrowing.iter_mut().map(|step| &mut step.requirement);
        requirements.chain([&mut stuck.says]).chain(&mut stuck.remedies).for_each(|text| self.sentence(text));
        self.evidence(&mut stuck.evidence);
    }

    pub fn explanation(&self, told: &mut Explanation) {
        told.namesakes.clear();
        told.members.iter_mut().chain([&mut told.job]).for_each(|job| self.job(job));
        told.incidents.iter_mut().for_each(|incident| self.incident(incident));
        told.stuck.iter_mut().for_each(|stuck| self.stuck(stuck));
    }

    pub fn story(&self, story: &mut IncidentStory) {
        self.incident(&mut story.incident);
        story.hits.iter_mut().for_each(|hit| self.hit(hit));
        story.jobs.iter_mut().for_each(|job| self.job(job));
        story.patterns.retain(|pattern| !matches!(pattern, Pattern::PreemptedInTurn { by, .. } if !self.is_own(by)));
        for outage in &mut story.outages {
            self.user(&mut outage.by);
            self.typed(&mut outage.reason);
        }
        self.evidence(&mut story.evidence);
    }

    pub fn overview(&self, overview: &mut Overview) {
        overview.incidents.iter_mut().for_each(|incident| self.incident(incident));
        overview.hits.iter_mut().for_each(|hit| self.hit(hit));
        overview.stories.iter_mut().for_each(|story| self.story(story));
        overview.jobs.iter_mut().for_each(|told| self.explanation(told));
        overview.nodes.iter_mut().for_each(|node| self.typed(&mut node.reason));
        overview.by_user.iter_mut().for_each(|row| self.user(&mut row.key));
        overview.status.unfinished.iter_mut().for_each(|source| *source = self.alias("file", source));
        for (job, stuck) in &mut overview.stuck {
            self.job(job);
            self.stuck(stuck);
        }
        overview.findings.iter_mut().for_each(|finding| self.evidence(&mut finding.evidence));
    }
}
