//! Why a job waits under Torque, Maui or PBS Pro. Maui says `NoResources` for five different causes, so the nodes decide.

use super::Wait;
use super::matcher::Outcome;
use crate::model::{Evidence, Part, State, Stuck, StuckCause};

type Rule = fn(&Wait) -> Option<Stuck>;

/// Causes that no node could cure.
const BEFORE_NODES: &[Rule] =
    &[future_start, array_slot_limit, server_hold, stopped_queue, routing_queue, policy_limit];
const AFTER_NODES: &[Rule] = &[never_by_comment, no_scheduler, scheduler_hold];

/// How Maui, pbs_sched and PBS Pro say that a job only waits for room.
const BUSY: [&str; 8] = [
    "insufficient idle",
    "idle procs do not meet",
    "Not enough",
    "Insufficient amount of resource",
    "Draining system",
    "conflict with reservation or top job",
    "strict ordering",
    "No available resources on nodes",
];

pub fn diagnose(wait: &Wait) -> Stuck {
    if let Some(stuck) = BEFORE_NODES.iter().find_map(|rule| rule(wait)) {
        return stuck;
    }
    let found = wait.match_nodes();
    let verdict = wait.node_verdict(&found).or_else(|| AFTER_NODES.iter().find_map(|rule| rule(wait)));
    let message = wait.message(|_| true);
    let stuck = verdict.unwrap_or_else(|| match found.outcome {
        Outcome::Unknown if message.is_none() => wait.verdict(
            StuckCause::Unknown,
            "The evidence does not say why it waits",
            &["Run checkjob -v JOB, qstat -f JOB and pbsnodes -a, and import their output."],
        ),
        _ if wait.message(|message| BUSY.iter().any(|words| message.contains(words))).is_some() => {
            wait.verdict(StuckCause::Waiting, "Nothing is wrong: the nodes that fit it are busy", &[])
        }
        _ if message.is_some() => wait.verdict(
            StuckCause::Unknown,
            "The scheduler gives a reason that jobtrace does not know",
            &["Show the scheduler's words above to an administrator."],
        ),
        _ => wait.verdict(StuckCause::Waiting, "Nothing seems wrong: it waits its turn", &[]).likely(),
    });
    let is_cited = |line: &Evidence| stuck.evidence.contains(line);
    let message = message.map(|(_, line)| line).filter(|line| !is_cited(line));
    Stuck { narrowing: found.narrowing, ..stuck }.citing(message)
}

impl Wait<'_> {
    fn message(&self, test: impl Fn(&str) -> bool) -> Option<(String, Evidence)> {
        self.current.iter().find_map(|seen| {
            let message = seen.details().message.filter(|message| test(message))?;
            Some((message.clone(), self.engine.cite(seen.origin, message)))
        })
    }

    /// Maui's holds are words; the server's are letters.
    fn hold(&self, of_maui: bool) -> Option<(String, Evidence)> {
        self.current.iter().find_map(|seen| {
            let hold = seen.details().hold.filter(|hold| hold.starts_with(char::is_uppercase) == of_maui)?;
            Some((hold.clone(), self.engine.cite(seen.origin, format!("its holds: {hold}"))))
        })
    }
}

fn future_start(wait: &Wait) -> Option<Stuck> {
    let last = wait.job.last();
    let until = last.eligible.map_or("a later time".into(), |at| at.plain(wait.engine.cluster.zone));
    (last.state == Some(State::Waiting)).then(|| match &wait.details.stage_in {
        None => {
            wait.verdict(StuckCause::Waiting, format!("Nothing is wrong: it was told not to start before {until}"), &[])
        }
        Some(files) => wait.verdict(
            StuckCause::Unknown,
            format!("It waits until {until}: by request, or because its stage-in failed and is tried again then"),
            &[&format!("Unless it was submitted with -a, check that these files can be copied: {files}")],
        ),
    })
}

fn array_slot_limit(wait: &Wait) -> Option<Stuck> {
    let verdict = wait.verdict(
        StuckCause::LimitReached,
        "Its array already runs as many tasks as its slot limit allows",
        &["It starts when another task ends."],
    );
    if let Some((_, line)) = wait.message(|message| message.contains("slot limit")) {
        return Some(verdict.citing([line]));
    }
    // The server holds such tasks without a hold type.
    let is_held_back = matches!(wait.job.part, Part::Task(_)) && wait.job.last().state == Some(State::Held);
    (is_held_back
        && wait.hold(false).is_none()
        && wait.hold(true).is_none()
        && wait.current.iter().any(|seen| seen.restarts.is_some()))
    .then(|| verdict.likely())
}

fn server_hold(wait: &Wait) -> Option<Stuck> {
    let hold = wait.hold(false);
    (hold.is_some() || (wait.job.last().state == Some(State::Held) && wait.hold(true).is_none())).then_some(())?;
    let (letters, line) = hold.unzip();
    let verdict = match (&wait.details.dependency, letters.as_deref()) {
        // A dependency is a system hold, so any other stands beside it.
        (Some(_), None | Some("s")) => wait.on_dependency(),
        (None, Some("u")) | (Some(_), Some("u" | "us")) => {
            wait.verdict(StuckCause::Held, "Its owner holds it", &["Release it: qrls JOB"])
        }
        (_, Some(_)) => wait.verdict(
            StuckCause::Held,
            "An administrator or the server holds it",
            &["An administrator must release it: qrls -h uos JOB"],
        ),
        (_, None) => {
            wait.verdict(StuckCause::Held, "It is held", &["See by whom with qstat -f JOB, and release it with qrls."])
        }
    };
    Some(verdict.citing(line.into_iter().chain(wait.message(|message| message.contains("held")).map(|(_, line)| line))))
}

fn stopped_queue(wait: &Wait) -> Option<Stuck> {
    let stopped = wait
        .queue("started")
        .filter(|setting| !setting.is_true())
        .map(|setting| wait.cite_setting(setting, "the queue is not started"));
    let line = stopped.or(wait
        .message(|message| message.contains("class not enabled") || message.contains("Queue not started"))
        .map(|(_, line)| line))?;
    let queue = wait.job.partition.as_deref().unwrap_or("QUEUE");
    Some(
        wait.verdict(
            StuckCause::Held,
            format!("Its queue {queue} is stopped"),
            &[&format!("An administrator must start it: qstart {queue}")],
        )
        .citing([line]),
    )
}

fn routing_queue(wait: &Wait) -> Option<Stuck> {
    let routes = wait.queue("queue_type").filter(|setting| setting.value.eq_ignore_ascii_case("route"))?;
    let verdict = wait.verdict(
        StuckCause::Held,
        "It is still in a routing queue, so no destination has taken it yet",
        &["Compare its request with the destinations' limits: qstat -Qf"],
    );
    Some(verdict.waiting_helps(None).citing([wait.cite_setting(routes, format!("{} is a routing queue", routes.name))]))
}

fn policy_limit(wait: &Wait) -> Option<Stuck> {
    let (message, line) = wait.message(|message| {
        message.contains("violates") || (message.starts_with("Not Running") && message.contains("limit"))
    })?;
    let number_after = |mark: &str| message.split_once(mark)?.1.split([' ', ',', ')']).next()?.parse::<u64>().ok();
    let name = message.split(' ').find(|word| word.starts_with("MAX")).unwrap_or("running job");
    let verdict = match (number_after("limit of "), number_after("R: "), number_after("U: ")) {
        (Some(limit), Some(asked), _) if asked > limit => {
            let says = format!("It alone asks for {asked}, more than the {name} limit of {limit}");
            wait.verdict(
                StuckCause::LimitReached,
                says,
                &["Submit it again smaller, or ask an administrator to raise the limit."],
            )
            .waiting_helps(Some(false))
        }
        (Some(limit), _, Some(used)) => wait.verdict(
            StuckCause::LimitReached,
            format!("The {name} limit of {limit} is reached, with {used} in use"),
            &["It starts when one of the running jobs ends."],
        ),
        _ => {
            let limit = wait
                .queue("max_user_run")
                .map_or(String::new(), |setting| format!(" (max_user_run = {})", setting.value));
            wait.verdict(
                StuckCause::LimitReached,
                format!("A limit on running jobs is reached{limit}"),
                &["It starts when one of the running jobs ends."],
            )
        }
    };
    Some(verdict.citing([line]))
}

fn never_by_comment(wait: &Wait) -> Option<Stuck> {
    let (_, line) = wait.message(|message| message.starts_with("Can Never Run"))?;
    Some(
        wait.verdict(
            StuckCause::NeverSatisfiable,
            "The scheduler finds that it can never run",
            &["Submit it again with a request that the nodes can meet."],
        )
        .citing([line]),
    )
}

fn no_scheduler(wait: &Wait) -> Option<Stuck> {
    if let Some(setting) = wait.site.no_scheduler() {
        let verdict = wait.verdict(
            StuckCause::SchedulerNotRunning,
            "No scheduler is running, so nothing starts jobs",
            &["An administrator must start maui (or pbs_sched)."],
        );
        return Some(verdict.citing([wait.cite_setting(setting, "the scheduler is not running")]));
    }
    // Maui polls the server and ignores this switch.
    let off = wait
        .site
        .settings
        .server("scheduling")
        .filter(|setting| !setting.is_true() && wait.site.uses("maui").is_none())?;
    let verdict = wait.verdict(
        StuckCause::SchedulerNotRunning,
        "Scheduling is switched off on the server",
        &["An administrator must run: qmgr -c 'set server scheduling = True'"],
    );
    Some(verdict.citing([wait.cite_setting(off, "scheduling = False")]))
}

fn scheduler_hold(wait: &Wait) -> Option<Stuck> {
    let (hold, line) = wait.hold(true)?;
    let release = format!("An administrator can release it: releasehold -a {}", wait.job.number);
    let verdict = match (hold.as_str(), wait.site.lists_all_nodes()) {
        ("Defer", true) => wait
            .verdict(
                StuckCause::Held,
                "Maui deferred it earlier, though its nodes are fine now",
                &[&release, "Otherwise it is tried again when DEFERTIME has passed."],
            )
            .waiting_helps(Some(true)),
        ("Defer", false) => wait.verdict(
            StuckCause::Unknown,
            "Maui deferred it, and only the nodes can show why",
            &["Run pbsnodes -a and qmgr -c 'p s', and import their output."],
        ),
        _ => wait.verdict(
            StuckCause::Held,
            format!("The scheduler has put a {hold} hold on it, which does not expire"),
            &[&release],
        ),
    };
    Some(verdict.citing([line]))
}
