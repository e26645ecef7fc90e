/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($text:expr) => {
        std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is part of the program"))
    };
}
