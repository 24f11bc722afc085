//! An ordered map that is cloned in constant time.
//!
//! Clones share nodes, and a change copies only the shared ones on its path. That is what lets a
//! view pin the memtable without holding a lock. Entries are never removed: a layer records a
//! removal as an entry.

use std::borrow::Borrow;
use std::mem;
use std::ops::Bound;
use std::sync::Arc;

const NODE_ENTRIES: usize = 32;

/// A copy-on-write B-tree.
#[derive(Clone, Debug)]
pub struct CowMap<K, V>(Root<K, V>);

#[derive(Clone, Debug)]
enum Root<K, V> {
    Empty,
    /// Most values have one chunk and most transactions one key; neither should allocate.
    One(K, V),
    Tree(Arc<Node<K, V>>),
}

#[derive(Clone, Debug)]
struct Node<K, V> {
    /// A leaf's keys, or the first key under each of a branch's children but its first.
    keys: Vec<K>,
    below: Below<K, V>,
}

#[derive(Clone, Debug)]
enum Below<K, V> {
    Values(Vec<V>),
    Children(Vec<Arc<Node<K, V>>>),
}

impl<K, V> Default for CowMap<K, V> {
    fn default() -> Self {
        Self(Root::Empty)
    }
}

impl<K: Clone + Ord, V: Clone> CowMap<K, V> {
    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        matches!(self.0, Root::Empty)
    }

    /// The value at `key`.
    #[inline]
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.last_up_to(key).filter(|(found, _)| (*found).borrow() == key).map(|(_, value)| value)
    }

    /// The last entry at or before `key`.
    #[inline]
    pub fn last_up_to<Q: Ord + ?Sized>(&self, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        let mut node = match &self.0 {
            Root::Empty => return None,
            Root::One(only, value) => return (only.borrow() <= key).then_some((only, value)),
            Root::Tree(node) => node,
        };
        loop {
            let at = node.count_up_to(key);
            match &node.below {
                Below::Children(children) => node = &children[at],
                Below::Values(values) => {
                    return at.checked_sub(1).map(|at| (&node.keys[at], &values[at]));
                }
            }
        }
    }

    /// The first entry within `from`.
    pub fn first_from<Q: Ord + ?Sized>(&self, from: Bound<&Q>) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        let before = |key: &K| match from {
            Bound::Included(from) => key.borrow() < from,
            Bound::Excluded(from) => key.borrow() <= from,
            Bound::Unbounded => false,
        };
        match &self.0 {
            Root::Empty => None,
            Root::One(key, value) => (!before(key)).then_some((key, value)),
            Root::Tree(node) => node.first_not(&before),
        }
    }

    /// Visits the entries in order.
    pub fn for_each<'a>(&'a self, mut visit: impl FnMut(&'a K, &'a V)) {
        match &self.0 {
            Root::Empty => {}
            Root::One(key, value) => visit(key, value),
            Root::Tree(node) => node.for_each(&mut visit),
        }
    }

    /// Hands over the entries in order, cloning only those that another map shares.
    pub fn into_each(self, mut take: impl FnMut(K, V)) {
        match self.0 {
            Root::Empty => {}
            Root::One(key, value) => take(key, value),
            Root::Tree(node) => Arc::unwrap_or_clone(node).into_each(&mut take),
        }
    }

    /// The value at `key`, after inserting what `make` returns if there is none.
    pub fn get_or_insert_with<Q: Ord + ?Sized>(
        &mut self,
        key: &Q,
        make: impl FnOnce() -> (K, V),
    ) -> &mut V
    where
        K: Borrow<Q>,
    {
        if matches!(&self.0, Root::One(only, _) if only.borrow() != key)
            && let Root::One(only, value) = mem::replace(&mut self.0, Root::Empty)
        {
            let leaf = Node { keys: vec![only], below: Below::Values(vec![value]) };
            self.0 = Root::Tree(Arc::new(leaf));
        }
        match &mut self.0 {
            Root::One(_, value) => value,
            Root::Tree(root) => {
                if root.keys.len() >= NODE_ENTRIES {
                    let (middle, right) = Arc::make_mut(root).split(key);
                    let below = Below::Children(vec![root.clone(), right]);
                    *root = Arc::new(Node { keys: vec![middle], below });
                }
                Arc::make_mut(root).get_or_insert_with(key, make)
            }
            empty => {
                let (key, value) = make();
                *empty = Root::One(key, value);
                let Root::One(_, value) = empty else { unreachable!("just assigned") };
                value
            }
        }
    }
}

impl<K: Clone + Ord, V: Clone> Node<K, V> {
    /// How many of its keys are at or before `key`. Keys often come in order, so the last is tried first.
    #[inline]
    fn count_up_to<Q: Ord + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        match &self.keys[..] {
            [before @ .., last] if last.borrow() > key => {
                before.partition_point(|k| k.borrow() <= key)
            }
            all => all.len(),
        }
    }

    fn first_not(&self, before: &impl Fn(&K) -> bool) -> Option<(&K, &V)> {
        let at = self.keys.partition_point(before);
        match &self.below {
            Below::Values(values) => self.keys.get(at).zip(values.get(at)),
            Below::Children(children) => children[at..].iter().find_map(|c| c.first_not(before)),
        }
    }

    fn for_each<'a>(&'a self, visit: &mut impl FnMut(&'a K, &'a V)) {
        match &self.below {
            Below::Values(values) => self.keys.iter().zip(values).for_each(|(k, v)| visit(k, v)),
            Below::Children(children) => children.iter().for_each(|child| child.for_each(visit)),
        }
    }

    fn into_each(self, take: &mut impl FnMut(K, V)) {
        match self.below {
            Below::Values(values) => {
                self.keys.into_iter().zip(values).for_each(|(key, value)| take(key, value));
            }
            Below::Children(children) => {
                children.into_iter().for_each(|child| Arc::unwrap_or_clone(child).into_each(take));
            }
        }
    }

    /// Full nodes are split on the way down, so this one has room.
    fn get_or_insert_with<Q: Ord + ?Sized>(
        &mut self,
        key: &Q,
        make: impl FnOnce() -> (K, V),
    ) -> &mut V
    where
        K: Borrow<Q>,
    {
        let mut at = self.count_up_to(key);
        match &mut self.below {
            Below::Values(values) => {
                if at > 0 && self.keys[at - 1].borrow() == key {
                    return &mut values[at - 1];
                }
                let (key, value) = make();
                self.keys.insert(at, key);
                values.insert(at, value);
                &mut values[at]
            }
            Below::Children(children) => {
                if children[at].keys.len() >= NODE_ENTRIES {
                    let (middle, right) = Arc::make_mut(&mut children[at]).split(key);
                    let goes_right = middle.borrow() <= key;
                    self.keys.insert(at, middle);
                    children.insert(at + 1, right);
                    at += usize::from(goes_right);
                }
                Arc::make_mut(&mut children[at]).get_or_insert_with(key, make)
            }
        }
    }

    /// Returns the right part and its first key. Appending leaves the left part nearly full.
    fn split<Q: Ord + ?Sized>(&mut self, key: &Q) -> (K, Arc<Self>)
    where
        K: Borrow<Q>,
    {
        let last = self.keys.len() - 1;
        let at = if self.keys[last].borrow() < key { last } else { self.keys.len() / 2 };
        let mut keys = self.keys.split_off(at);
        let (middle, below) = match &mut self.below {
            Below::Values(values) => (keys[0].clone(), Below::Values(values.split_off(at))),
            Below::Children(children) => {
                (keys.remove(0), Below::Children(children.split_off(at + 1)))
            }
        };
        (middle, Arc::new(Self { keys, below }))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn each_clone_agrees_with_a_btree_map_of_its_time() {
        for seed in 0..6 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut map, mut model) = (CowMap::default(), BTreeMap::new());
            let mut clones = Vec::new();
            for step in 0..5000_u32 {
                if step < 4 || step % 1000 == 999 {
                    clones.push((map.clone(), model.clone()));
                }
                let key = if seed % 2 == 0 { rng.u32(..6000) } else { step };
                *map.get_or_insert_with(&key, || (key, 0)) += step;
                *model.entry(key).or_insert(0) += step;
            }
            for (map, model) in clones {
                for key in (0..6001).step_by(3) {
                    assert_eq!(map.get(&key), model.get(&key), "seed {seed}");
                    assert_eq!(map.last_up_to(&key), model.range(..=key).next_back());
                    assert_eq!(map.first_from(Bound::Included(&key)), model.range(key..).next());
                    assert_eq!(
                        map.first_from(Bound::Excluded(&key)),
                        model.range(key + 1..).next()
                    );
                }
                let mut entries = Vec::new();
                map.into_each(|key, value| entries.push((key, value)));
                assert_eq!(entries, Vec::from_iter(model), "seed {seed}");
            }
        }
    }
}
