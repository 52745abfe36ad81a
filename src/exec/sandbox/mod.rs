//! Decides what a command may write, read and reach. The submodules enforce it.

mod caches;
#[cfg(target_os = "linux")]
pub mod holder;
#[cfg(target_os = "linux")]
mod kernel;
#[cfg(target_os = "linux")]
mod mounts;
mod sandbox_denial;
mod seatbelt;
mod view;

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use sandbox_denial::SandboxDenial;
pub use view::{Scratch, ViewFile};

use crate::config::{Rule, Rules, SandboxChoice};
use crate::workspace::{Workspace, kinds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SandboxKind {
    /// Namespaces, Landlock and seccomp.
    Namespaces,
    Landlock,
    Seatbelt,
    None,
}

/// How one command differs from the usual confinement.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Confinement {
    pub read_only: bool,
    pub writes_git: bool,
    pub network: bool,
    pub unsandboxed: bool,
    pub also_writable: Vec<PathBuf>,
    /// Files under a hidden folder that the user agreed to show.
    pub revealed: Vec<PathBuf>,
    /// Secret and denied files of the workspace, which a sweep such as `grep -r` must not come across.
    pub hidden: Vec<PathBuf>,
    /// What deny rules keep from being edited, relative to the workspace. A glob names no file, and is left to the policy.
    pub protected: Vec<PathBuf>,
}

/// All that the supervisor needs to confine a command.
#[derive(Serialize, Deserialize)]
pub struct Profile {
    sandbox_kind: SandboxKind,
    holder: Option<u32>,
    /// Each path with whether it is writable. A deeper path wins over the one around it.
    paths: Vec<(PathBuf, bool)>,
    hidden: Vec<PathBuf>,
    network: bool,
    view: Option<view::View>,
}

pub struct Sandbox {
    pub sandbox_kind: SandboxKind,
    workspace: Workspace,
    state: PathBuf,
    caches: Vec<caches::Cache>,
    /// The caches whose writes go to this workspace's own layer.
    layered: Vec<PathBuf>,
    forwards_ports: bool,
    #[cfg(target_os = "linux")]
    holder: Option<holder::Holder>,
    /// Why stronger sandboxes could not be had.
    shortfalls: Vec<String>,
}

impl SandboxKind {
    pub fn candidates(choice: SandboxChoice) -> Vec<Self> {
        match choice {
            SandboxChoice::Auto if cfg!(target_os = "linux") => vec![Self::Namespaces, Self::Landlock],
            SandboxChoice::Landlock if cfg!(target_os = "linux") => vec![Self::Landlock],
            SandboxChoice::Auto if cfg!(target_os = "macos") => vec![Self::Seatbelt],
            _ => Vec::new(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces, Landlock and seccomp",
            Self::Landlock => "Landlock and seccomp",
            Self::Seatbelt => "Seatbelt",
            Self::None => "none",
        }
    }
}

/// The ports of this machine that `host:` rules open to the sandbox.
pub fn local_ports(rules: &Rules) -> Vec<u16> {
    let port = |rule: &Rule| match rule {
        Rule::Host { name, port } if name == "localhost" || name == "127.0.0.1" => Some(*port),
        _ => None,
    };
    let denied: Vec<Option<u16>> = rules.denying().filter_map(|entry| port(&entry.rule)).collect();
    let mut ports: Vec<u16> = rules.allowing().filter_map(|entry| port(&entry.rule)?).collect();
    ports.retain(|port| !denied.contains(&None) && !denied.contains(&Some(*port)));
    ports.sort_unstable();
    ports.dedup();
    ports
}

impl Sandbox {
    pub fn none(workspace: &Workspace) -> Self {
        Self {
            sandbox_kind: SandboxKind::None,
            workspace: workspace.clone(),
            state: PathBuf::new(),
            caches: Vec::new(),
            layered: Vec::new(),
            forwards_ports: false,
            #[cfg(target_os = "linux")]
            holder: None,
            shortfalls: Vec::new(),
        }
    }

    pub async fn start(
        sandbox_kind: SandboxKind,
        workspace: &Workspace,
        state: &Path,
        ports: &[u16],
    ) -> io::Result<Self> {
        crate::config::create_private_dir(state)?;
        let (state, caches, forwards_ports) = (state.canonicalize()?, caches::find(workspace), !ports.is_empty());
        let sandbox = Self { sandbox_kind, state, caches, forwards_ports, ..Self::none(workspace) };
        #[cfg(target_os = "linux")]
        if sandbox_kind == SandboxKind::Namespaces {
            let folders: Vec<PathBuf> = sandbox.caches.iter().map(|cache| cache.folder.clone()).collect();
            let (holder, layered) = holder::Holder::start(&workspace.root, &sandbox.state, &folders, ports).await?;
            return Ok(Self { holder: Some(holder), layered, ..sandbox });
        }
        Ok(sandbox)
    }

    pub fn with_shortfalls(self, shortfalls: Vec<String>) -> Self {
        Self { shortfalls, ..self }
    }

    pub async fn stop(self) {
        #[cfg(target_os = "linux")]
        if let Some(holder) = self.holder {
            holder.stop().await;
        }
    }

    pub fn profile(
        &self,
        confinement: &Confinement,
        view: Option<&[ViewFile]>,
    ) -> io::Result<(Option<Profile>, Option<Scratch>)> {
        if view.is_some() && (self.sandbox_kind != SandboxKind::Namespaces || confinement.unsandboxed) {
            return Err(io::Error::other("a private view needs the sandbox with Linux user namespaces"));
        }
        if confinement.unsandboxed || self.sandbox_kind == SandboxKind::None {
            return Ok((None, None));
        }
        let workspace = &self.workspace;
        let mut project: Vec<PathBuf> = workspace.folders().cloned().collect();
        project.extend(caches::build_folder());
        let cached = self.caches.iter().flat_map(|cache| {
            if self.layered.contains(&cache.folder) { vec![cache.folder.clone()] } else { cache.shared_parts() }
        });
        let cached: Vec<PathBuf> = cached.collect();

        let mut paths: Vec<(PathBuf, bool)> = Vec::new();
        let mut mark = |writable: bool, marked: Vec<PathBuf>| {
            paths.extend(marked.into_iter().filter(|path| path.exists()).map(|path| (path, writable)))
        };
        mark(true, kinds::temp_folders());
        mark(false, workspace.user_home.clone().into_iter().collect());
        mark(!confinement.read_only, [project.clone(), cached.clone()].concat());
        mark(true, confinement.also_writable.clone());
        mark(false, self.caches.iter().flat_map(caches::Cache::protected_parts).collect());
        mark(false, workspace.folders().flat_map(|folder| [folder.join(".git"), folder.join(".coder")]).collect());
        mark(
            false,
            confinement
                .protected
                .iter()
                .map(|path| workspace.root.join(path))
                .filter(|path| !path.is_symlink())
                .collect(),
        );
        if let Some(git) = &workspace.git {
            mark(confinement.writes_git, vec![git.dir.clone(), git.common.clone()]);
            mark(false, git.executable_settings());
        }
        paths.sort_by_key(|(path, _)| path.components().count());

        let mut hidden = [kinds::credential_paths(workspace), workspace.own_folders.to_vec()].concat();
        let needed = || workspace.folders().chain(&confinement.revealed).chain(&confinement.also_writable);
        hidden.retain(|path| path.exists() && !needed().any(|needed| needed.starts_with(path)));
        hidden.extend_from_slice(&confinement.hidden);
        hidden.dedup();

        let staged = view
            .map(|files| {
                view::View::stage(&self.state, files, project, cached, !self.forwards_ports && !confinement.network)
            })
            .transpose()?;
        let (view, scratch) = staged.unzip();
        #[cfg(target_os = "linux")]
        let holder = self.holder.as_ref().map(|holder| holder.pid);
        #[cfg(not(target_os = "linux"))]
        let holder = None;
        Ok((
            Some(Profile {
                sandbox_kind: self.sandbox_kind,
                holder,
                paths,
                hidden,
                network: confinement.network,
                view,
            }),
            scratch,
        ))
    }

    pub fn describe(&self) -> Vec<(bool, String)> {
        let (any, full) = (self.sandbox_kind != SandboxKind::None, self.sandbox_kind == SandboxKind::Namespaces);
        let exact = any && self.sandbox_kind != SandboxKind::Landlock;
        let private_caches = full && self.layered.len() == self.caches.len();
        let mut lines = vec![(any, format!("sandbox: {}", self.sandbox_kind.name()))];
        lines.extend(self.shortfalls.iter().map(|why| (false, format!("not available, {why}"))));
        let claims = [
            (any, "writes go only to the workspace, temp and build caches"),
            (any, "credential folders and this program's state cannot be read"),
            (any, "no network, and none of the host's Unix sockets"),
            (exact, "git's hooks and config, and .coder, are read-only"),
            (exact, "commands can serve and reach each other on loopback"),
            (private_caches, "build caches are written to a layer private to this workspace"),
            (full, "commands cannot see other processes"),
            (full, "private views, for testing diffs before approval and finding old failures"),
        ];
        lines.extend(claims.map(|(holds, claim)| (holds, claim.to_owned())));
        #[cfg(target_os = "linux")]
        lines.push((kernel::landlock_version() > 0, format!("Landlock ABI {}", kernel::landlock_version().max(0))));
        lines
    }
}

impl Profile {
    /// In the supervisor: joins the namespaces and lays out the files.
    pub fn enter(&self) -> anyhow::Result<()> {
        #[cfg(target_os = "linux")]
        if let Some(holder) = self.holder {
            mounts::enter(self, holder)?;
        }
        Ok(())
    }

    /// In the command's own process: gives up rights for good. Returns any words to put before the shell.
    pub fn restrict(&self) -> anyhow::Result<Vec<String>> {
        if self.sandbox_kind == SandboxKind::Seatbelt {
            return Ok(seatbelt::command(self));
        }
        #[cfg(target_os = "linux")]
        kernel::restrict(self)?;
        Ok(Vec::new())
    }
}
