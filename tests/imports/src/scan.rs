//! Collects the names that one module's code defines and uses.

use proc_macro2::{Ident, Spacing, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, Meta, Token, UseTree, Visibility};

use crate::module::{Mention, Names};

/// The names in `items`, but not those in tests or in child modules.
pub fn names(items: &[Item]) -> Names {
    let mut scanner = Scanner::default();
    for item in items.iter().filter(|item| !is_test(item) && !matches!(item, Item::Mod(_))) {
        scanner.names.defined.extend(heading(item).1.map(text));
        scanner.visit_item(item);
    }
    scanner.names
}

pub fn is_test(item: &Item) -> bool {
    marks_test(heading(item).0)
}

fn marks_test(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("test")
            || attribute.path().is_ident("cfg")
                && attribute.parse_args().is_ok_and(|condition| needs_test(&condition))
    })
}

fn needs_test(condition: &Meta) -> bool {
    match condition {
        Meta::List(list) if list.path.is_ident("all") => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|conditions| conditions.iter().any(needs_test)),
        _ => condition.path().is_ident("test"),
    }
}

/// An item's attributes, and the name that it defines.
fn heading(item: &Item) -> (&[Attribute], Option<&Ident>) {
    match item {
        Item::Const(item) => (&item.attrs, Some(&item.ident)),
        Item::Enum(item) => (&item.attrs, Some(&item.ident)),
        Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
        Item::Impl(item) => (&item.attrs, None),
        Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
        Item::Mod(item) => (&item.attrs, Some(&item.ident)),
        Item::Static(item) => (&item.attrs, Some(&item.ident)),
        Item::Struct(item) => (&item.attrs, Some(&item.ident)),
        Item::Trait(item) => (&item.attrs, Some(&item.ident)),
        Item::Type(item) => (&item.attrs, Some(&item.ident)),
        Item::Union(item) => (&item.attrs, Some(&item.ident)),
        Item::Use(item) => (&item.attrs, None),
        _ => (&[], None),
    }
}

fn text(name: &Ident) -> String {
    name.unraw().to_string()
}

#[derive(Default)]
struct Scanner {
    names: Names,
}

impl Scanner {
    fn mention(&mut self, path: Vec<String>, at: Span, is_macro_call: bool) {
        self.names.mentions.push(Mention { path, line: at.start().line, is_macro_call });
    }

    fn mention_path(&mut self, path: &syn::Path, is_macro_call: bool) {
        if let Some(first) = path.segments.first() {
            let path = path.segments.iter().map(|segment| text(&segment.ident)).collect();
            self.mention(path, first.ident.span(), is_macro_call);
        }
    }

    /// A `use` inside a function counts as if it stood at the top of the module.
    fn bind(&mut self, mut path: Vec<String>, tree: &UseTree, is_reexport: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(text(&step.ident));
                return self.bind(path, &step.tree, is_reexport);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.bind(path.clone(), tree, is_reexport);
                }
                return;
            }
            UseTree::Glob(glob) => {
                if !is_reexport {
                    self.mention(path.clone(), glob.star_token.span, false);
                }
                return self.names.globs.push(path);
            }
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(text(&leaf.rename))),
        };
        if name != "self" {
            path.push(text(name));
        }
        if let Some(alias) = alias.or_else(|| path.last().cloned()) {
            self.names.bound.entry(alias).or_default().push(path.clone());
        }
        if !is_reexport {
            self.mention(path, name.span(), false);
        }
    }

    /// Macros and attributes have no fixed grammar, so anything shaped like a path counts as one.
    fn scan_tokens(&mut self, tokens: &TokenStream) {
        let tokens: Vec<TokenTree> = tokens.clone().into_iter().collect();
        let mut rest = tokens.as_slice();
        while let [first, after @ ..] = rest {
            rest = match (first, after) {
                (TokenTree::Group(group), _) => {
                    self.scan_tokens(&group.stream());
                    after
                }
                (TokenTree::Ident(word), _) if word == "use" => self.scan_use(after),
                (TokenTree::Ident(word), _) => self.scan_path(word, after),
                // The two dots of a range are not the dot before a field or a method.
                (_, [second, after @ ..]) if is(first, '.') && is(second, '.') => after,
                (_, [TokenTree::Ident(_), after @ ..]) if is(first, '.') => after,
                (_, [TokenTree::Ident(word), after @ ..]) if is(first, '$') && word != "crate" => {
                    after
                }
                _ => after,
            };
        }
    }

    /// Reads what follows `use`, and returns the remaining tokens.
    fn scan_use<'a>(&mut self, tokens: &'a [TokenTree]) -> &'a [TokenTree] {
        let end = tokens.iter().position(|token| is(token, ';')).unwrap_or(tokens.len());
        let tree = tokens[..end].iter().filter(|token| !is(token, '$')).cloned().collect();
        let Ok(tree) = syn::parse2(tree) else { return tokens };
        self.bind(Vec::new(), &tree, false);
        &tokens[end..]
    }

    /// Reads the path that begins with `first`, and returns the remaining tokens.
    fn scan_path<'a>(&mut self, first: &Ident, mut rest: &'a [TokenTree]) -> &'a [TokenTree] {
        let mut path = vec![text(first)];
        while let [colon, second_colon, TokenTree::Ident(next), after @ ..] = rest
            && is(colon, ':')
            && is(second_colon, ':')
        {
            path.push(text(next));
            rest = after;
        }
        let is_field_name = path.len() == 1
            && matches!(rest, [TokenTree::Punct(next), ..]
                if next.as_char() == ':' && next.spacing() == Spacing::Alone);
        if !is_field_name {
            let is_macro_call = matches!(rest, [bang, TokenTree::Group(_), ..] if is(bang, '!'));
            self.mention(path, first.span(), is_macro_call);
        }
        rest
    }
}

fn is(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

impl Visit<'_> for Scanner {
    fn visit_item(&mut self, item: &Item) {
        if !is_test(item) {
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        match item {
            ImplItem::Fn(item) if marks_test(&item.attrs) => {}
            ImplItem::Const(item) if marks_test(&item.attrs) => {}
            _ => visit::visit_impl_item(self, item),
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.bind(Vec::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    /// The path in `pub(in path)` names a module but uses nothing in it.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention_path(path, false);
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.mention_path(&call.path, true);
        self.scan_tokens(&call.tokens);
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.mention_path(&list.path, false);
        self.scan_tokens(&list.tokens);
    }
}
