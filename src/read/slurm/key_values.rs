//! `Key=value` text, in which nothing is quoted or escaped.

pub struct KeyValues<'t>(Vec<(&'t str, &'t str)>);

/// The key that the text starts with.
pub fn leading_key(text: &str) -> Option<&str> {
    let length = text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_:/".contains(byte)).count();
    (text.as_bytes().get(length) == Some(&b'=') && text.as_bytes()[0].is_ascii_uppercase()).then(|| &text[..length])
}

impl<'t> KeyValues<'t> {
    /// `free_text` names the keys whose values can hold spaces, each with the keys that can come after it.
    pub fn parse(text: &'t str, free_text: &[(&str, &[&str])]) -> Self {
        let mut pairs = Vec::new();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let key = leading_key(rest);
            let value = key.map_or(rest, |key| &rest[key.len() + 1..]);
            let mut gaps = value.bytes().enumerate().filter(|(_, byte)| byte.is_ascii_whitespace()).map(|(gap, _)| gap);
            let length = match free_text.iter().find(|(name, _)| Some(*name) == key) {
                Some((_, followers)) => gaps.find(|gap| {
                    let after = &value[gap + 1..];
                    let next_line =
                        value.as_bytes()[*gap] == b'\n' && leading_key(after.trim_start_matches(' ')).is_some();
                    next_line || leading_key(after).is_some_and(|next| followers.contains(&next))
                }),
                None => gaps.next(),
            };
            let (value, after) = value.split_at(length.unwrap_or(value.len()));
            pairs.extend(key.map(|key| (key, value.trim_end())));
            rest = after.trim_start();
        }
        KeyValues(pairs)
    }

    /// The first value, so that text inside a later comment cannot pose as a field.
    pub fn raw(&self, key: &str) -> &'t str {
        self.0.iter().find(|(name, _)| *name == key).map_or("", |(_, value)| value)
    }

    pub fn get(&self, key: &str) -> &'t str {
        crate::read::values::present(self.raw(key))
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(name, _)| *name == key)
    }
}
