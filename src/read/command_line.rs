//! The command line above a block in a paste. It gives the columns when grep removed the header.

use std::sync::LazyLock;

use regex::Regex;

use super::lines::Lines;
use super::table::{Subject, Table, column_list};

#[derive(Clone, Debug, PartialEq)]
pub struct CommandLine {
    pub program: String,
    pub arguments: Vec<String>,
    /// Its output went through another program, so rows may be missing.
    pub piped: bool,
}

const SACCT_DEFAULT: &str = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
const SQUEUE_DEFAULT: &str = "JOBID,PARTITION,NAME,USER,ST,TIME,NODES,NODELIST(REASON)";
const SQUEUE_LONG: &str = "JOBID,PARTITION,NAME,USER,STATE,TIME,TIME_LIMIT,NODES,NODELIST(REASON)";
const SQUEUE_LETTERS: &str = "i=JOBID A=JOBIDRAW j=NAME u=USER a=ACCOUNT P=PARTITION q=QOS t=ST T=STATE M=TIME l=TIME_LIMIT \
    D=NODES C=CPUS R=NODELIST(REASON) r=REASON N=NODELIST V=SUBMIT_TIME S=START_TIME e=END_TIME E=DEPENDENCY f=FEATURES n=REQ_NODES";
const SINFO_LETTERS: &str = "N=NODELIST n=HOSTNAMES t=STATE T=STATE E=REASON H=TIMESTAMP u=USER U=USER P=PARTITION R=PARTITION \
    c=CPUS m=MEMORY f=AVAIL_FEATURES D=NODES";

impl CommandLine {
    /// Takes the command at the current line, with the lines that it was wrapped onto.
    pub fn take(lines: &mut Lines) -> Option<CommandLine> {
        let ((command, mut text), _) =
            lines.take(|line| Some((CommandLine::parse(line)?, line.trim_end().to_owned())))?;
        if !["sacct", "sacctmgr", "squeue", "sinfo"].contains(&command.program.as_str()) {
            return Some(command);
        }
        loop {
            let is_open = ["\\", "|", " grep", " -o", " --format"].iter().any(|end| text.ends_with(end));
            let is_option =
                |line: &str| line.trim_start_matches('-').starts_with(char::is_alphabetic) && line.starts_with('-');
            let goes_on = |line: &&str| !line.is_empty() && (is_open || is_option(line) || line.starts_with("| grep"));
            let Some(more) = lines.peek().map(str::trim).filter(goes_on).filter(|_| text.len() < 4096) else {
                return CommandLine::parse(&text);
            };
            text = format!("{} {more}", text.trim_end_matches('\\'));
            lines.advance(1);
        }
    }

    fn parse(line: &str) -> Option<CommandLine> {
        static PROMPT: LazyLock<Regex> = pattern!(
            r"^ *(?:\([^ )]+\) ?)?(?:\[[^\]]{1,80}\] ?|[^ ]{1,40}@[^ ]{1,120}(?: [^ ]{1,80})? ?|[a-z0-9:~/._-]{1,80} ?)?[$#%>❯] *([A-Za-z./].*)$"
        );
        let line = line.trim_end();
        let is_bare_command =
            ["sacct -", "squeue -", "sinfo -", "pbsnodes -"].iter().any(|start| line.starts_with(start));
        let has_prompt_sign = line.chars().take(250).any(|c| "$#%>❯".contains(c));
        let typed =
            if is_bare_command { line } else { has_prompt_sign.then(|| PROMPT.captures(line))??.get(1)?.as_str() };
        let words = shlex::split(typed).unwrap_or_else(|| typed.split_whitespace().map(str::to_owned).collect());
        let piped = words.iter().any(|word| word.starts_with('|'));
        let mut words = words
            .into_iter()
            .skip_while(|word| word == "sudo" || word == "env" || word.contains('='))
            .take_while(|word| word != "|" && !word.starts_with("|g") && !word.starts_with('>'));
        let program = words.next()?.rsplit('/').next()?.to_owned();
        Some(CommandLine { program, arguments: words.collect(), piped })
    }

    fn value(&self, short: &str, long: &str) -> Option<&str> {
        self.arguments.iter().enumerate().find_map(|(index, word)| {
            let is_bundle = word.starts_with('-')
                && word.len() <= 6
                && word[1..]
                    .strip_suffix(&short[1..])
                    .is_some_and(|flags| flags.chars().all(|flag| "aXDnPp".contains(flag)));
            let attached = word.strip_prefix(long).and_then(|rest| rest.strip_prefix('=')).or(word.strip_prefix(short));
            if word == long || is_bundle { self.arguments.get(index + 1).map(String::as_str) } else { attached }
        })
    }

    fn has(&self, letter: char, long: &str) -> bool {
        let is_bundle = |word: &str| word.len() <= 5 && word.starts_with('-') && !word.starts_with("--");
        self.arguments.iter().any(|word| word == long || (is_bundle(word) && word.contains(letter)))
    }

    /// Whether it lists every node rather than some.
    pub fn lists_everything(&self) -> bool {
        let names_nothing = |word: &String| {
            ["show", "node", "nodes", "-a", "-x", "-o", "-N", "-l", "-Nl", "-lN"].contains(&word.as_str())
        };
        !self.piped && self.arguments.iter().all(names_nothing)
    }

    /// The table that this command prints.
    pub fn table(&self) -> Option<Table> {
        let lettered = |letters: &str, format: &str| {
            let name = |field: &str| {
                let letter = field.chars().find(char::is_ascii_alphabetic)?;
                letters.split_whitespace().find_map(|pair| pair.strip_prefix(letter)?.strip_prefix('='))
            };
            format.split('%').skip(1).map(|field| name(field).unwrap_or("OTHER").to_owned()).collect()
        };
        let (subject, names) = match (self.program.as_str(), self.value("-o", "--format")) {
            ("sacct", format) => {
                (Subject::Accounting, column_list(format.or(self.value("-o", "--fields")).unwrap_or(SACCT_DEFAULT)))
            }
            ("squeue", Some(format)) => (Subject::Queue, lettered(SQUEUE_LETTERS, format)),
            ("squeue", None) => {
                let default = if self.has('l', "--long") { SQUEUE_LONG } else { SQUEUE_DEFAULT };
                (Subject::Queue, column_list(self.value("-O", "--Format").unwrap_or(default)))
            }
            ("sinfo", Some(format)) => (Subject::Nodes, lettered(SINFO_LETTERS, format)),
            ("sinfo", None) if self.has('l', "--long") => return None,
            ("sinfo", None) if self.has('R', "--list-reasons") => {
                (Subject::Nodes, column_list("REASON,USER,TIMESTAMP,NODELIST"))
            }
            ("sinfo", None) if self.has('N', "--Node") => {
                (Subject::Nodes, column_list("NODELIST,NODES,PARTITION,STATE"))
            }
            ("sinfo", None) => (Subject::Nodes, column_list("PARTITION,AVAIL,TIMELIMIT,NODES,STATE,NODELIST")),
            ("sacctmgr", _) if self.arguments.iter().any(|word| word.starts_with("event")) => {
                let format =
                    self.arguments.iter().find_map(|word| word.to_lowercase().strip_prefix("format=").map(column_list));
                (
                    Subject::Events,
                    format.unwrap_or_else(|| column_list("Cluster,NodeName,TimeStart,TimeEnd,State,Reason,User")),
                )
            }
            _ => return None,
        };
        Some(Table::without_header(subject, &names))
    }
}
