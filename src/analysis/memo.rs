//! Remembers recent look-ups: the jobs of one incident, or of one block, all ask the same questions.

use std::cell::RefCell;
use std::hash::Hash;
use std::rc::Rc;

use crate::store::Result;

const REMEMBERED: usize = 1000;

pub struct Memo<K, V>(RefCell<foldhash::HashMap<K, Rc<[V]>>>);

impl<K: Eq + Hash, V> Memo<K, V> {
    pub fn new() -> Self {
        Memo(RefCell::default())
    }

    pub fn get(&self, key: K, look_up: impl FnOnce() -> Result<Vec<V>>) -> Result<Rc<[V]>> {
        if let Some(known) = self.0.borrow().get(&key) {
            return Ok(known.clone());
        }
        let found: Rc<[V]> = look_up()?.into();
        let mut known = self.0.borrow_mut();
        if known.len() == REMEMBERED {
            known.clear();
        }
        known.insert(key, found.clone());
        Ok(found)
    }
}
