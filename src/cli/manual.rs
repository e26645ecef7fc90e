use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Done, Outcome};

/// Write the man pages and the shell completions
#[derive(clap::Args)]
#[command(after_help = "Example:
  jobtrace manual ~/.local/share")]
pub struct Arguments {
    /// The folder in which man/, bash-completion/, zsh/ and fish/ are filled
    #[arg(value_name = "DIR")]
    share: PathBuf,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let folder = |name: &str| fs::create_dir_all(arguments.share.join(name)).map(|()| arguments.share.join(name));
    clap_mangen::generate_to(super::Arguments::command(), folder("man/man1")?)?;
    for (shell, name) in [
        (Shell::Bash, "bash-completion/completions"),
        (Shell::Zsh, "zsh/site-functions"),
        (Shell::Fish, "fish/vendor_completions.d"),
    ] {
        clap_complete::generate_to(shell, &mut super::Arguments::command(), "jobtrace", folder(name)?)?;
    }
    Ok(Done::Whole)
}
