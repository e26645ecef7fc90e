//! The examples in the README and the docs run as they are written, and print what they show.

use crate::site::{Site, project};

/// Runs each `$ jobtrace` line of a page in one scratch folder. `...` stands for output that is left out.
fn run_examples(page: &str) -> usize {
    let site = Site::new();
    std::os::unix::fs::symlink(project("sample-data"), site.path("sample-data")).unwrap();
    let text = std::fs::read_to_string(project(page)).unwrap();
    let blocks = text.split("```console\n").skip(1).map(|block| block.split("```").next().unwrap());
    let examples: Vec<_> = blocks.flat_map(|block| block.strip_prefix("$ ").unwrap().split("\n$ ")).collect();
    for example in &examples {
        let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
        let ran =
            site.run(command.strip_prefix("jobtrace ").or(command.strip_prefix("cargo run -- ")).unwrap()).exits(0);
        let parts = shown.split("...").map(|part| part.split_whitespace().collect::<Vec<_>>().join(" "));
        parts.fold(ran, |ran, part| ran.says(&part));
    }
    examples.len()
}

#[test]
fn the_examples_run() {
    for page in ["README.md", "docs/stuck.md"] {
        assert!(run_examples(page) >= 3, "{page}");
    }
}

#[test]
fn every_help_has_an_example_and_a_man_page() {
    let site = Site::new();
    site.run("manual share").exits(0);
    let help = site.run("--help").out;
    let commands = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "));
    for command in commands.filter_map(|line| line.split_whitespace().next()).filter(|command| *command != "help") {
        site.run(&format!("{command} --help")).says("Example");
        assert!(site.path(&format!("share/man/man1/jobtrace-{command}.1")).exists());
    }
    site.run("jobs --since yesterdayish").exits(2);
}
