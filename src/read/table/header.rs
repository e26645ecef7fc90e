//! Recognises a table by its header.

use super::Table;
use super::columns::{Column, Subject, plain};
use super::layout::{self, Layout};
use crate::model::{Scheduler, Scope, Topic};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;

const XDMOD: &str = "JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,Start,End,Elapsed,\
    ExitCode,State,NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,NodeList,JobName";
/// Over three times the fields that sacct has.
const MAX_COLUMNS: usize = 500;

/// The names in `--columns` or in a command's format option.
pub fn column_list(text: &str) -> Vec<String> {
    let text = if text.eq_ignore_ascii_case("xdmod") { XDMOD } else { text };
    text.split([',', ' ']).filter(|name| !name.is_empty()).take(MAX_COLUMNS).map(str::to_owned).collect()
}

/// Whether a list of columns is enough to read rows by.
pub fn names_a_table(list: &str) -> bool {
    let table = Table::from_column_list(&column_list(list));
    table.is_some_and(|table| {
        table.subject != Subject::Accounting || table.has(Column::JobId) || table.has(Column::RawId)
    })
}

fn subject_of(names: &[String]) -> Option<Subject> {
    let plain_names: Vec<_> = names.iter().map(|name| plain(name)).collect();
    let has = |wanted: &[&str]| plain_names.iter().any(|name| wanted.contains(&name.as_str()));
    let has_limits = plain_names
        .iter()
        .any(|name| name.starts_with("grp") || name.starts_with("maxtres") || name.starts_with("maxjobs"));
    if has(&["jobid", "jobidraw"]) {
        let shouts =
            names.iter().any(|name| name == "NAME" || name == "SUBMIT_TIME") && !has(&["jobname", "submitline"]);
        let is_queue = has(&["st", "nodelist(reason)", "time", "timeleft", "exechost"]) || shouts;
        return Some(if is_queue { Subject::Queue } else { Subject::Accounting });
    }
    match () {
        _ if has(&["nodename"]) && has(&["timestart", "start"]) => Some(Subject::Events),
        _ if has_limits && has(&["name"]) => Some(Subject::Qos),
        _ if has_limits && has(&["account"]) => Some(Subject::Associations),
        _ if has(&["submit", "start", "end", "jobname", "elapsed", "exitcode"]) => Some(Subject::Accounting),
        _ if has(&["nodelist", "hostnames"]) && has(&["state", "statecomplete", "reason"]) => Some(Subject::Nodes),
        _ => None,
    }
}

/// The subject, if these read as column names rather than as prose.
fn recognise(names: &[String], least_known_share: f64) -> Option<Subject> {
    let is_name = |name: &String| name.len() < 64 && !name.starts_with(|c: char| c.is_ascii_digit());
    let subject = subject_of(names).filter(|_| names.len() <= MAX_COLUMNS && names.iter().all(is_name))?;
    let known = names.iter().filter(|name| Column::named(name, subject).is_some()).count();
    let enough = known >= 2 && known as f64 >= least_known_share * names.len() as f64;
    (enough || (matches!(subject, Subject::Qos | Subject::Associations) && least_known_share < 0.5)).then_some(subject)
}

fn delimited_header(line: &str) -> Option<(Subject, Vec<String>, Layout)> {
    layout::delimiters(line).into_iter().find_map(|delimiter| {
        let mut names: Vec<_> = line.split(&delimiter).map(|name| name.trim().trim_matches('"').to_owned()).collect();
        let trailing = names.pop_if(|name| name.is_empty()).is_some();
        // A sentence can list column names too.
        let least_known_share = if line.contains(", ") || line.contains("; ") { 1.0 } else { 0.1 };
        Some((recognise(&names, least_known_share)?, names, Layout::delimited(&delimiter, trailing, line)))
    })
}

fn spaced_header(line: &str, rule: Option<&str>) -> Option<(Subject, Vec<String>, Layout)> {
    // A paste may have collapsed the header's spaces, but a rule has none to lose.
    if let Some(spans) =
        rule.map(layout::words).filter(|spans| spans.last().is_some_and(|last| last.start < line.len()))
    {
        let cut =
            |span: &std::ops::Range<usize>| Some(line.get(span.start..span.end.min(line.len()))?.trim().to_owned());
        let whole = spans.iter().all(|span| line.as_bytes().get(span.end).is_none_or(|&byte| byte == b' '));
        let names: Option<Vec<_>> = spans.iter().map(cut).collect();
        if let Some((subject, names)) = names.filter(|_| whole).and_then(|names| Some((recognise(&names, 0.1)?, names)))
        {
            return Some((subject, names, Layout::Fixed(spans)));
        }
    }
    let names: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
    let shouts = !line.contains(|c: char| c.is_lowercase() || !c.is_ascii());
    Some((recognise(&names, if rule.is_some() || shouts { 0.3 } else { 0.8 })?, names, Layout::Words))
}

impl Table {
    pub fn from_column_list(names: &[String]) -> Option<Table> {
        Some(Table::without_header(subject_of(names)?, names))
    }

    /// Takes the header at the current line. The inner None is a header of a table that cannot be used.
    pub fn from_header(lines: &mut Lines, sink: &mut Sink, command: Option<&CommandLine>) -> Option<Option<Table>> {
        let line = lines.peek().filter(|line| line.len() < 64 * MAX_COLUMNS)?;
        let lower = line.to_ascii_lowercase();
        ["job", "state", "node", "grp", "max", "start"].iter().any(|word| lower.contains(word)).then_some(())?;
        let rule = lines.following().filter(|next| layout::is_rule(next));
        let (subject, names, layout) = delimited_header(line).or_else(|| spaced_header(line, rule))?;
        let table = Table { layout, ..Table::without_header(subject, &names) };
        let number = lines.number();
        lines.advance(1);
        lines.take(|next| layout::is_rule(next).then_some(()));
        if subject == Subject::Accounting && !table.has(Column::JobId) && !table.has(Column::RawId) {
            // Without a row under it, it was prose.
            if lines.peek().and_then(|row| table.layout.fit(row, &table.columns)).is_none() {
                return Some(None);
            }
            lines.advance(
                lines
                    .rest()
                    .iter()
                    .take_while(|row| !row.is_empty() && table.layout.fit(row, &table.columns).is_some())
                    .count(),
            );
            sink.skip(
                number,
                "this table has no JobID column, so its rows belong to no job: add JobID to sacct's --format",
            );
            return Some(None);
        }
        sink.recognise();
        sink.open(Scheduler::Slurm, "");
        // A query that finds no events still shows that there were none.
        if subject == Subject::Events && sink.context.options.taken_at.is_some() {
            sink.cover(Topic::NodeEvents, 0, None);
        }
        if subject == Subject::Nodes
            && table.has(Column::NodeState)
            && command.is_none_or(CommandLine::lists_everything)
        {
            sink.setting(Scope::Listing, "", ("all_nodes", "true"), number);
        }
        Some(Some(table))
    }
}
