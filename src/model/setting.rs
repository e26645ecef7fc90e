//! The site's set-up, as keys and values of named things.

use itertools::Itertools;

use super::{Origin, Time};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    /// slurm.conf, or the PBS server's attributes.
    Server,
    /// A Slurm partition or a PBS queue.
    Queue,
    Reservation,
    Qos,
    /// Named `account/user`.
    Association,
    /// maui.cfg, named as in the file: `USERCFG[alice]`, or empty for a plain parameter.
    Maui,
    /// Whether a daemon is `running`.
    Daemon,
    /// What a source reveals about itself, such as `all_nodes` for a full node list.
    Listing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub scope: Scope,
    pub name: String,
    /// In lower case.
    pub key: String,
    pub value: String,
    pub at: Option<Time>,
    pub origin: Origin,
}

impl Setting {
    pub fn is_true(&self) -> bool {
        ["true", "yes", "1"].iter().any(|word| self.value.eq_ignore_ascii_case(word))
    }
}

/// The newest known settings of one cluster.
#[derive(Debug, Default)]
pub struct Settings(Vec<Setting>);

impl Settings {
    /// A later listing of a thing replaces earlier ones whole, so a limit that was lifted is forgotten.
    pub fn newest(all: Vec<Setting>) -> Settings {
        let listing = |setting: &Setting| match setting.scope {
            Scope::Reservation | Scope::Maui => (setting.scope, String::new()),
            _ => (setting.scope, setting.name.clone()),
        };
        let sorted = all.into_iter().sorted_by_cached_key(listing).collect_vec();
        let current = sorted.chunk_by(|a, b| listing(a) == listing(b)).flat_map(|group| {
            let newest = group.iter().filter_map(|setting| setting.at).max();
            group.iter().filter(move |setting| setting.at.zip(newest).is_none_or(|(at, newest)| at.near(newest, 300)))
        });
        Settings(current.cloned().sorted_by_key(|setting| std::cmp::Reverse(setting.at)).collect())
    }

    pub fn within(&self, scope: Scope) -> impl Iterator<Item = &Setting> {
        self.0.iter().filter(move |setting| setting.scope == scope)
    }

    pub fn get(&self, scope: Scope, name: &str, key: &str) -> Option<&Setting> {
        self.within(scope).find(|setting| setting.name == name && setting.key == key)
    }

    pub fn value(&self, scope: Scope, name: &str, key: &str) -> Option<&str> {
        self.get(scope, name, key).map(|setting| setting.value.as_str())
    }

    pub fn server(&self, key: &str) -> Option<&Setting> {
        self.get(Scope::Server, "", key)
    }

    /// A `name=value` option inside a list-valued setting, such as `cred_expire` in AuthInfo.
    pub fn option(&self, key: &str, option: &str) -> Option<&str> {
        self.server(key)?.value.split(',').find_map(|item| item.strip_prefix(option)?.strip_prefix('='))
    }
}
