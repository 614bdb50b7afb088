//! A disk that keeps what POSIX promises, and no more: a file's content once it is synced, and a
//! name once its folder is. Of other writes any sector may be there or not, in any order.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rand::RngExt;
use rand::rngs::StdRng;

use crate::event::Event;

const SECTOR_BYTES: usize = 512;
const ROOT: usize = 0;

/// The files of a folder and of those in it. A folder has no content.
pub type Image = BTreeMap<PathBuf, Option<Rc<Vec<u8>>>>;

/// Each with its place among the disk's nodes.
type Names = BTreeMap<OsString, usize>;

#[derive(Clone)]
enum Node {
    File {
        synced: Rc<Vec<u8>>,
        unsynced: Vec<Change>,
    },
    /// Its names at its last sync, and after each change since.
    Folder(Vec<Names>),
}

#[derive(Clone)]
enum Change {
    Write { offset: usize, bytes: Vec<u8> },
    Resize(usize),
}

#[derive(Clone)]
pub struct Disk(Vec<Node>);

impl Disk {
    /// All of `image` is synced.
    pub fn holding(image: &Image) -> Self {
        let mut disk = Self(vec![Node::Folder(vec![Names::new()])]);
        for (path, content) in image {
            let node = match content {
                Some(content) => Node::File { synced: Rc::clone(content), unsynced: Vec::new() },
                None => Node::Folder(vec![Names::new()]),
            };
            disk.add(path, node);
            disk.sync(path.parent().unwrap());
        }
        disk
    }

    /// `bytes` are those of a write.
    pub fn apply(&mut self, event: &Event, bytes: &[u8]) {
        match event {
            Event::Create(path) if self.find(path).is_some() => {}
            Event::Create(path) => {
                self.add(path, Node::File { synced: Rc::default(), unsynced: Vec::new() });
            }
            Event::CreateFolder(path) => self.add(path, Node::Folder(vec![Names::new()])),
            Event::Write { path, offset, .. } => {
                self.change(path, Change::Write { offset: *offset, bytes: bytes.to_vec() });
            }
            Event::Resize { path, length } => self.change(path, Change::Resize(*length)),
            Event::Sync(path) => self.sync(path),
            Event::Rename { from, to } => {
                assert_eq!(from.parent(), to.parent(), "only a rename in one folder is modelled");
                let names = self.next_names(from);
                let node = names.remove(from.file_name().unwrap()).unwrap();
                names.insert(to.file_name().unwrap().to_owned(), node);
            }
            Event::Remove(path) => {
                self.next_names(path).remove(path.file_name().unwrap());
            }
        }
    }

    fn find(&self, path: &Path) -> Option<usize> {
        path.iter().try_fold(ROOT, |folder, name| match &self.0[folder] {
            Node::Folder(states) => states.last()?.get(name).copied(),
            Node::File { .. } => None,
        })
    }

    fn node(&mut self, path: &Path) -> &mut Node {
        let place = self.find(path).unwrap_or_else(|| panic!("the trace never made {path:?}"));
        &mut self.0[place]
    }

    /// A new state of the folder that holds `path`.
    fn next_names(&mut self, path: &Path) -> &mut Names {
        let Node::Folder(states) = self.node(path.parent().unwrap()) else {
            panic!("{path:?} is in no folder");
        };
        states.push(states.last().unwrap().clone());
        states.last_mut().unwrap()
    }

    fn add(&mut self, path: &Path, node: Node) {
        let place = self.0.len();
        self.0.push(node);
        self.next_names(path).insert(path.file_name().unwrap().to_owned(), place);
    }

    fn change(&mut self, path: &Path, change: Change) {
        let Node::File { unsynced, .. } = self.node(path) else { panic!("{path:?} is no file") };
        unsynced.push(change);
    }

    fn sync(&mut self, path: &Path) {
        match self.node(path) {
            Node::Folder(states) => *states = states.split_off(states.len() - 1),
            Node::File { synced, unsynced } => {
                for change in unsynced.drain(..) {
                    change.make(Rc::make_mut(synced), &mut || true);
                }
            }
        }
    }

    /// What programs see while the power is on.
    pub fn whole(&self) -> Image {
        let mut image = Image::new();
        self.add_to(&mut image, Path::new(""), ROOT, &mut None);
        image
    }

    /// One thing that may be found after the power fails now.
    pub fn cut(&self, random: &mut StdRng) -> Image {
        let mut image = Image::new();
        self.add_to(&mut image, Path::new(""), ROOT, &mut Some(random));
        image
    }

    fn add_to(&self, image: &mut Image, path: &Path, node: usize, cut: &mut Option<&mut StdRng>) {
        match &self.0[node] {
            Node::Folder(states) => {
                let last = states.len() - 1;
                let state = cut.as_mut().map_or(last, |random| random.random_range(0..=last));
                if node != ROOT {
                    image.insert(path.to_owned(), None);
                }
                for (name, &child) in &states[state] {
                    self.add_to(image, &path.join(name), child, cut);
                }
            }
            Node::File { synced, unsynced } => {
                let mut content = Rc::clone(synced);
                match cut {
                    Some(random) => make_some(unsynced, &mut content, random),
                    None => {
                        for change in unsynced {
                            change.make(Rc::make_mut(&mut content), &mut || true);
                        }
                    }
                }
                image.insert(path.to_owned(), Some(content));
            }
        }
    }
}

/// Losing a single write among many finds other faults than losing half of them.
fn make_some(changes: &[Change], content: &mut Rc<Vec<u8>>, random: &mut StdRng) {
    let chance_of_harm = [1.0, 0.5, 0.1, 0.0][random.random_range(0..4)];
    let tears = random.random_bool(0.5);
    for change in changes {
        if !random.random_bool(chance_of_harm) {
            change.make(Rc::make_mut(content), &mut || true);
        } else if tears {
            change.make(Rc::make_mut(content), &mut || random.random_bool(0.5));
        }
    }
}

impl Change {
    /// `lands` is asked for each sector.
    fn make(&self, content: &mut Vec<u8>, lands: &mut dyn FnMut() -> bool) {
        match self {
            Self::Resize(length) => {
                if lands() {
                    resize(content, *length);
                }
            }
            Self::Write { offset, bytes } => {
                let end = offset + bytes.len();
                let mut from = *offset;
                while from < end {
                    let to = end.min((from + 1).next_multiple_of(SECTOR_BYTES));
                    if lands() {
                        resize(content, content.len().max(to));
                        content[from..to].copy_from_slice(&bytes[from - offset..to - offset]);
                    }
                    from = to;
                }
            }
        }
    }
}

/// Without optimisation, `Vec::resize` takes a step for each byte.
fn resize(content: &mut Vec<u8>, length: usize) {
    content.truncate(length);
    content.extend_from_slice(&vec![0; length - content.len()]);
}

pub fn read_image(folder: &Path) -> Image {
    let mut image = Image::new();
    let mut unread = vec![PathBuf::new()];
    while let Some(parent) = unread.pop() {
        for entry in fs::read_dir(folder.join(&parent)).unwrap() {
            let entry = entry.unwrap();
            let path = parent.join(entry.file_name());
            if entry.file_type().unwrap().is_dir() {
                unread.push(path.clone());
                image.insert(path, None);
            } else {
                image.insert(path, Some(fs::read(entry.path()).unwrap().into()));
            }
        }
    }
    image
}

/// Leaves nothing else in `folder`.
pub fn write_image(image: &Image, folder: &Path) {
    fs::remove_dir_all(folder).unwrap();
    wa_common::paths::create_private(folder).unwrap();
    for (path, content) in image {
        match content {
            Some(content) => fs::write(folder.join(path), &**content).unwrap(),
            None => fs::create_dir(folder.join(path)).unwrap(),
        }
    }
}
