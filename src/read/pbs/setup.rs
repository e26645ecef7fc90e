//! The site's set-up: `qmgr -c 'p s'`, maui.cfg, and which daemons `ps` or an error message shows to be running.

use crate::model::Scope;
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;

const MAUI_PARAMETERS: [&str; 6] =
    ["SERVERHOST", "DEFERTIME", "DEFERCOUNT", "PREEMPTPOLICY", "PREEMPTIONPOLICY", "JOBNODEMATCHPOLICY"];
const DAEMONS: [&str; 4] = ["pbs_server", "maui", "moab", "pbs_sched"];

/// Keeps the attributes that decide whether jobs start.
pub fn put(scope: Scope, name: &str, (key, value): (&str, &str), line: u64, sink: &mut Sink) {
    let wanted = ["scheduling", "started", "enabled", "queue_type", "resources_default.neednodes"].contains(&key);
    if wanted || key.starts_with("max_") || key.starts_with("resources_max.") {
        sink.setting(scope, if scope == Scope::Server { "" } else { name }, (key, value), line);
    }
}

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let (text, line) = (lines.peek()?.trim(), lines.number());
    qmgr(text, line, sink)
        .or_else(|| maui_cfg(text, line, sink))
        .or_else(|| maui_is_silent(text, line, sink))
        .map(|()| lines.advance(1))
        .or_else(|| processes(lines, sink))
}

fn qmgr(text: &str, line: u64, sink: &mut Sink) -> Option<()> {
    let (subject, value) = text.strip_prefix("set ")?.split_once(" = ")?;
    let (scope, name, key) = match subject.split(' ').collect::<Vec<_>>()[..] {
        ["queue", name, key] => (Scope::Queue, name, key),
        ["server", key] => (Scope::Server, "", key),
        _ => return None,
    };
    super::open(sink);
    put(scope, name, (key, value), line, sink);
    Some(())
}

fn maui_cfg(text: &str, line: u64, sink: &mut Sink) -> Option<()> {
    let (name, rest) = text.split('#').next()?.split_once([' ', '\t'])?;
    let is_object = name
        .split('[')
        .next()?
        .strip_suffix("CFG")
        .is_some_and(|kind| kind.bytes().all(|byte| byte.is_ascii_uppercase()));
    (is_object || MAUI_PARAMETERS.contains(&name)).then_some(())?;
    super::open(sink);
    if is_object {
        rest.split_whitespace()
            .filter_map(|word| word.split_once('='))
            .for_each(|entry| sink.setting(Scope::Maui, name, entry, line));
    } else {
        sink.setting(Scope::Maui, "", (name, rest.trim()), line);
    }
    Some(())
}

fn maui_is_silent(text: &str, line: u64, sink: &mut Sink) -> Option<()> {
    (text.starts_with("ERROR:") && text.ends_with("(server may not be running)")).then_some(())?;
    super::open(sink);
    sink.setting(Scope::Daemon, "maui", ("running", "false"), line);
    Some(())
}

/// The daemon in a line of `ps -f`, `ps aux` or `ps -A`: the word after the CPU time.
fn daemon(line: &str) -> Option<&str> {
    let is_time =
        |word: &str| word.contains(':') && word.bytes().all(|byte| byte.is_ascii_digit() || b":-".contains(&byte));
    let words: Vec<_> = line.split_whitespace().take(12).collect();
    let command = words.get(words.iter().rposition(|word| is_time(word)).filter(|index| *index >= 2)? + 1)?;
    command
        .rsplit('/')
        .next()
        .filter(|name| DAEMONS.contains(name) || matches!(*name, "trqauthd" | "pbs_mom" | "pbs_comm" | "grep"))
}

fn processes(lines: &mut Lines, sink: &mut Sink) -> Option<()> {
    let running: Vec<_> = std::iter::from_fn(|| lines.take(daemon)).collect();
    let first = running.first()?.1;
    let line_of = |name: &str| running.iter().find(|(daemon, _)| *daemon == name).map(|(_, line)| *line);
    for name in DAEMONS {
        // A scheduler's absence means something only in a list that was wide enough to show the server.
        if line_of(name).is_some()
            || (line_of("pbs_server").is_some()
                && running.iter().any(|(name, _)| !matches!(*name, "pbs_server" | "grep")))
        {
            super::open(sink);
            sink.setting(
                Scope::Daemon,
                name,
                ("running", &line_of(name).is_some().to_string()),
                line_of(name).unwrap_or(first),
            );
        }
    }
    Some(())
}
