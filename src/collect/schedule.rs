//! The nightly job, written for systemd, cron or scrontab. Each quotes in its own way.

use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Timer {
    Systemd,
    Cron,
    Scrontab,
}

pub struct Nightly {
    /// The program and its arguments, with absolute paths.
    pub command: Vec<String>,
    /// Timers start with almost no environment.
    pub variables: Vec<(String, String)>,
    pub hour: u32,
    pub minute: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} holds a control character or a backslash, which a timer cannot carry safely: choose another path")]
pub struct Unquotable(String);

fn for_shell(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

fn for_systemd(word: &str) -> String {
    format!("\"{}\"", word.replace('"', "\\\"").replace('%', "%%"))
}

impl Nightly {
    pub fn render(&self, timer: Timer) -> Result<String, Unquotable> {
        let words = self.command.iter().chain(self.variables.iter().map(|(_, value)| value));
        if let Some(word) = words.into_iter().find(|word| word.contains(|c: char| c.is_control() || c == '\\')) {
            return Err(Unquotable(word.clone()));
        }
        let Nightly { hour, minute, .. } = self;
        let variables = self.variables.iter().map(|(name, value)| format!("{name}={}", for_shell(value)));
        let line = format!(
            "{minute} {hour} * * * {}",
            variables.chain(self.command.iter().map(|word| for_shell(word))).join(" ")
        );
        Ok(match timer {
            // cron takes an unescaped % for the end of the command, even inside quotes.
            Timer::Cron => format!(
                "# Add this line with `crontab -e`. cron mails you the digest when there is one.\n{}\n",
                line.replace('%', "\\%")
            ),
            Timer::Scrontab => format!(
                "# Add these lines with `scrontab -e`, and a partition or account if your site needs one.\n\
                 # The digest is appended to jobtrace-nightly.log in your home folder.\n\
                 #SCRON --job-name=jobtrace --time=01:00:00 --output=jobtrace-nightly.log --open-mode=append\n{line}\n"
            ),
            Timer::Systemd => self.systemd(),
        })
    }

    fn systemd(&self) -> String {
        let environment = self
            .variables
            .iter()
            .map(|(name, value)| format!("Environment={}\n", for_systemd(&format!("{name}={value}"))))
            .join("");
        // systemd expands variables in the arguments, but not in the program's path.
        let command = self
            .command
            .iter()
            .enumerate()
            .map(|(index, word)| for_systemd(&if index == 0 { word.clone() } else { word.replace('$', "$$") }))
            .join(" ");
        format!(
            "# Save the two units below, then run:\n\
             #   systemctl --user daemon-reload\n\
             #   systemctl --user enable --now jobtrace.timer\n\
             #   loginctl enable-linger\n\
             # The digest goes to the journal: journalctl --user -u jobtrace\n\n\
             # ~/.config/systemd/user/jobtrace.service\n\
             [Unit]\nDescription=Collect scheduler history for jobtrace\n\n\
             [Service]\nType=oneshot\nNice=10\n{environment}ExecStart={command}\n\n\
             # ~/.config/systemd/user/jobtrace.timer\n\
             [Unit]\nDescription=Run jobtrace every night\n\n\
             [Timer]\nOnCalendar=*-*-* {:02}:{:02}:00\nPersistent=true\n\n\
             [Install]\nWantedBy=timers.target\n",
            self.hour, self.minute
        )
    }
}
