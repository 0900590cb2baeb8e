//! Finds the crates of a checkout and reads their modules.

use std::fs;
use std::path::{Path, PathBuf};

use syn::ext::IdentExt;
use syn::{Attribute, Expr, ExprLit, Item, ItemMod, Lit};

use crate::error::Error;
use crate::module::{CRATE_ROOT, Module, ModuleId};
use crate::scan;

/// The root file of each library and program, relative to the checkout. Looking for manifests,
/// rather than asking Cargo, also finds the probes, which are outside the workspace.
pub fn crate_roots(checkout: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut roots = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        if checkout.join(&folder).join("Cargo.toml").is_file() {
            roots.extend(["src/lib.rs", "src/main.rs"].map(|root| folder.join(root)));
            for program in entries(checkout, &folder.join("src/bin"))? {
                roots.extend([program.join("main.rs"), program]);
            }
        }
        let inner = entries(checkout, &folder)?;
        folders.extend(inner.into_iter().filter(|path| may_hold_crates(&checkout.join(path))));
    }
    roots.retain(|root| checkout.join(root).is_file());
    roots.sort();
    if roots.is_empty() { Err(Error::NoCrates(checkout.into())) } else { Ok(roots) }
}

fn may_hold_crates(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_generated = name.starts_with('.') || name == "target" || name == "node_modules";
    !is_generated && path.is_dir() && !path.is_symlink()
}

/// A folder that does not exist has no entries.
fn entries(checkout: &Path, folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let path = checkout.join(folder);
    if !path.is_dir() {
        return Ok(Vec::new());
    }
    fs::read_dir(&path)
        .and_then(|entries| entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect())
        .map_err(|cause| Error::Read { path, cause })
}

/// The modules of the crate whose root file is `root`, without its tests.
pub fn modules(checkout: &Path, root: &Path) -> Result<Vec<Module>, Error> {
    let mut loader = Loader { checkout, modules: Vec::new() };
    loader.add_file(None, root, &root.with_file_name(""))?;
    Ok(loader.modules)
}

struct Loader<'a> {
    checkout: &'a Path,
    modules: Vec<Module>,
}

impl Loader<'_> {
    /// `folder` holds the files of the module's children.
    fn add_file(
        &mut self,
        parent: Option<ModuleId>,
        file: &Path,
        folder: &Path,
    ) -> Result<ModuleId, Error> {
        let text = fs::read_to_string(self.checkout.join(file))
            .map_err(|cause| Error::Read { path: file.into(), cause })?;
        let syntax =
            syn::parse_file(&text).map_err(|cause| Error::Syntax { file: file.into(), cause })?;
        self.add(parent, file, folder, &syntax.items)
    }

    fn add(
        &mut self,
        parent: Option<ModuleId>,
        file: &Path,
        folder: &Path,
        items: &[Item],
    ) -> Result<ModuleId, Error> {
        let id = self.modules.len();
        let names = scan::names(items);
        self.modules.push(Module { file: file.into(), parent, names, ..Module::default() });
        for item in items.iter().filter(|item| !scan::is_test(item)) {
            match item {
                Item::Mod(child) => self.add_child(id, file, folder, child)?,
                Item::Macro(syn::ItemMacro { ident: Some(name), attrs, .. }) => {
                    self.modules[id].macros.insert(name.to_string(), id);
                    if attribute(attrs, "macro_export").is_some() {
                        self.modules[CRATE_ROOT].macros.insert(name.to_string(), id);
                    }
                }
                _ => {}
            }
        }
        Ok(id)
    }

    fn add_child(
        &mut self,
        parent: ModuleId,
        file: &Path,
        folder: &Path,
        child: &ItemMod,
    ) -> Result<(), Error> {
        let name = child.ident.unraw().to_string();
        let folder = folder.join(&name);
        let id = if let Some((_, items)) = &child.content {
            self.add(Some(parent), file, &folder, items)?
        } else if let Some(path) = path_attribute(&child.attrs) {
            let file = file.with_file_name(path);
            self.add_file(Some(parent), &file, &file.with_file_name(""))?
        } else if self.checkout.join(&folder).join("mod.rs").exists() {
            self.add_file(Some(parent), &folder.join("mod.rs"), &folder)?
        } else {
            self.add_file(Some(parent), &folder.with_extension("rs"), &folder)?
        };
        self.modules[parent].children.insert(name, id);
        if attribute(&child.attrs, "macro_use").is_some() {
            let macros = self.modules[id].macros.clone();
            self.modules[parent].macros.extend(macros);
        }
        Ok(())
    }
}

fn attribute<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
    attributes.iter().find(|attribute| attribute.path().is_ident(name))
}

fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    match &attribute(attributes, "path")?.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}
