//! A cursor over the lines of a chunk.

pub struct Lines<'t> {
    all: Vec<&'t str>,
    next: usize,
    first_number: u64,
}

/// Without the `> ` that mail programs put before each line of a reply.
fn unquoted(mut line: &str) -> &str {
    while let Some(rest) = line.strip_prefix('>') {
        line = rest.strip_prefix(' ').unwrap_or(rest);
    }
    line
}

impl<'t> Lines<'t> {
    pub fn new(text: &'t str, first_number: u64) -> Self {
        let mut all = Vec::new();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()).chain((!text.ends_with('\n')).then_some(text.len())) {
            all.push(unquoted(text[start..end].trim_end_matches('\r')));
            start = end + 1;
        }
        Lines { all, next: 0, first_number }
    }

    /// The current line and all after it.
    pub fn rest(&self) -> &[&'t str] {
        &self.all[self.next..]
    }

    pub fn peek(&self) -> Option<&'t str> {
        self.rest().first().copied()
    }

    /// The first line after the current one that is not blank.
    pub fn following(&self) -> Option<&'t str> {
        self.rest().iter().skip(1).take(8).copied().find(|line| !line.trim().is_empty())
    }

    pub fn number(&self) -> u64 {
        self.first_number + self.next as u64
    }

    pub fn advance(&mut self, count: usize) {
        self.next = (self.next + count).min(self.all.len());
    }

    pub fn skip_blanks(&mut self) {
        self.advance(self.rest().iter().take_while(|line| line.trim().is_empty()).count());
    }

    /// Takes the next line that is not blank, with its number, if `parse` accepts it.
    /// Blank lines mean nothing, since pastes gain and lose them.
    pub fn take<T>(&mut self, parse: impl FnOnce(&'t str) -> Option<T>) -> Option<(T, u64)> {
        self.skip_blanks();
        let taken = (parse(self.peek()?)?, self.number());
        self.advance(1);
        Some(taken)
    }
}
