//! Looks up fields, enum values and prototypes in BTF, whose layout is that of `struct btf_type`:
//! <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/btf.h#L31-L79>
//!
//! aya keeps these look-ups private. Of the crates that offer them, one is copyleft and the other
//! confuses a struct with a function of the same name.

use std::io;

use rustc_hash::FxHashMap;

const MAGIC: u16 = 0xeb9f;
/// Bounds the walk through typedefs and anonymous members in a malformed file.
const MAX_NESTING: usize = 32;

mod kind {
    pub const INT: u32 = 1;
    pub const POINTER: u32 = 2;
    pub const ARRAY: u32 = 3;
    pub const STRUCT: u32 = 4;
    pub const UNION: u32 = 5;
    pub const ENUM: u32 = 6;
    pub const FORWARD: u32 = 7;
    pub const TYPEDEF: u32 = 8;
    pub const VOLATILE: u32 = 9;
    pub const CONST: u32 = 10;
    pub const RESTRICT: u32 = 11;
    pub const FUNCTION: u32 = 12;
    pub const PROTOTYPE: u32 = 13;
    pub const VARIABLE: u32 = 14;
    pub const SECTION: u32 = 15;
    pub const FLOAT: u32 = 16;
    pub const DECLARATION_TAG: u32 = 17;
    pub const TYPE_TAG: u32 = 18;
    pub const ENUM64: u32 = 19;
}

#[derive(Clone, Copy)]
struct Type<'a> {
    name: u32,
    kind: u32,
    size_or_type: u32,
    /// What follows the type's header: members, enumerators or parameters.
    items: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub offset: u32,
    pub size: u32,
}

/// A parameter of a tracepoint or a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter<'a> {
    PointerTo(&'a str),
    Bytes(u32),
}

pub struct Btf<'a> {
    strings: &'a [u8],
    /// Type ids start at 1.
    types: Vec<Type<'a>>,
    /// The first struct or typedef of each name.
    named: FxHashMap<(u32, &'a [u8]), u32>,
}

fn word(bytes: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(index * 4..)?.first_chunk()?))
}

impl<'a> Btf<'a> {
    pub fn parse(data: &'a [u8]) -> io::Result<Self> {
        Self::try_parse(data)
            .ok_or_else(|| io::Error::other("it is not BTF that this iorec understands"))
    }

    fn try_parse(data: &'a [u8]) -> Option<Self> {
        (*data.first_chunk()? == MAGIC.to_ne_bytes()).then_some(())?;
        let body = data.get(word(data, 1)? as usize..)?;
        let section =
            |index| body.get(word(data, index)? as usize..)?.get(..word(data, index + 1)? as usize);
        let mut rest = section(2)?;
        let mut btf = Self { strings: section(4)?, types: Vec::new(), named: FxHashMap::default() };
        while !rest.is_empty() {
            let (name, info, size_or_type) = (word(rest, 0)?, word(rest, 1)?, word(rest, 2)?);
            let (kind, count) = (info >> 24 & 0x7f, info as usize & 0xff_ffff);
            let words = match kind {
                kind::INT | kind::VARIABLE | kind::DECLARATION_TAG => 1,
                kind::ARRAY => 3,
                kind::STRUCT | kind::UNION | kind::SECTION | kind::ENUM64 => 3 * count,
                kind::ENUM | kind::PROTOTYPE => 2 * count,
                kind::POINTER | kind::FORWARD..=kind::FUNCTION | kind::FLOAT | kind::TYPE_TAG => 0,
                _ => return None,
            };
            let items;
            (items, rest) = rest[12..].split_at_checked(words * 4)?;
            btf.types.push(Type { name, kind, size_or_type, items });
            if matches!(kind, kind::STRUCT | kind::TYPEDEF) {
                let key = (kind, btf.name_bytes(name));
                btf.named.entry(key).or_insert(btf.types.len() as u32);
            }
        }
        Some(btf)
    }

    fn name_bytes(&self, offset: u32) -> &'a [u8] {
        let rest = self.strings.get(offset as usize..).unwrap_or_default();
        rest.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    fn name(&self, offset: u32) -> &'a str {
        str::from_utf8(self.name_bytes(offset)).unwrap_or_default()
    }

    /// The type behind any typedefs and qualifiers.
    fn resolve(&self, mut id: u32) -> Option<Type<'a>> {
        for _ in 0..MAX_NESTING {
            let found = *self.types.get((id as usize).checked_sub(1)?)?;
            match found.kind {
                kind::TYPEDEF | kind::VOLATILE | kind::CONST | kind::RESTRICT | kind::TYPE_TAG => {
                    id = found.size_or_type;
                }
                _ => return Some(found),
            }
        }
        None
    }

    fn find(&self, kind: u32, name: &str) -> Option<Type<'a>> {
        self.resolve(*self.named.get(&(kind, name.as_bytes()))?)
    }

    fn size_of(&self, mut of: Type<'a>) -> Option<u32> {
        let mut elements = 1u32;
        for _ in 0..MAX_NESTING {
            match of.kind {
                kind::POINTER => return elements.checked_mul(8),
                kind::ARRAY => {
                    elements = elements.checked_mul(word(of.items, 2)?)?;
                    of = self.resolve(word(of.items, 0)?)?;
                }
                _ => return elements.checked_mul(of.size_or_type),
            }
        }
        None
    }

    pub fn struct_size(&self, name: &str) -> Option<u32> {
        self.size_of(self.find(kind::STRUCT, name)?)
    }

    /// The position in bits of a one-bit field.
    pub fn bit(&self, structure: &str, name: &str) -> Option<u32> {
        self.find(kind::STRUCT, structure)?.items.chunks_exact(12).find_map(|member| {
            let bits = word(member, 2)?;
            (self.name(word(member, 0)?) == name && bits >> 24 == 1).then_some(bits & 0xff_ffff)
        })
    }

    /// `path` is dotted and indexed, as in C. A bit field is not found.
    pub fn field(&self, structure: &str, path: &str) -> Option<Field> {
        let (mut offset, mut inside) = (0, self.find(kind::STRUCT, structure)?);
        for step in path.split(['.', '[']) {
            let (member_offset, member) = match step.strip_suffix(']') {
                Some(index) => self.element(inside, index.parse().ok()?)?,
                None => self.member(inside, step, 0)?,
            };
            (offset, inside) = (offset + member_offset, member);
        }
        Some(Field { offset, size: self.size_of(inside)? })
    }

    fn element(&self, array: Type<'a>, index: u32) -> Option<(u32, Type<'a>)> {
        (array.kind == kind::ARRAY && index < word(array.items, 2)?).then_some(())?;
        let element = self.resolve(word(array.items, 0)?)?;
        Some((self.size_of(element)?.checked_mul(index)?, element))
    }

    fn member(&self, inside: Type<'a>, name: &str, nesting: usize) -> Option<(u32, Type<'a>)> {
        (matches!(inside.kind, kind::STRUCT | kind::UNION) && nesting < MAX_NESTING)
            .then_some(())?;
        inside.items.chunks_exact(12).find_map(|member| {
            let (member_type, bits) = (self.resolve(word(member, 1)?)?, word(member, 2)?);
            // The top byte holds a bit field's width (`BTF_MEMBER_BITFIELD_SIZE`):
            // https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/btf.h#L138
            (bits >> 24 == 0 && bits % 8 == 0).then_some(())?;
            match self.name(word(member, 0)?) {
                "" => self
                    .member(member_type, name, nesting + 1)
                    .map(|(offset, found)| (bits / 8 + offset, found)),
                found => (found == name).then_some((bits / 8, member_type)),
            }
        })
    }

    /// The enumerators of every enum, named or not, that start with one of `prefixes`.
    pub fn enumerators(&self, prefixes: &[&str]) -> FxHashMap<&'a str, u32> {
        let enums = self.types.iter().filter(|found| found.kind == kind::ENUM);
        let entries = enums.flat_map(|found| found.items.chunks_exact(8));
        entries
            .filter_map(|entry| {
                let name = word(entry, 0)?;
                let text = self.strings.get(name as usize..)?;
                prefixes.iter().any(|prefix| text.starts_with(prefix.as_bytes())).then_some(())?;
                Some((self.name(name), word(entry, 1)?))
            })
            .collect()
    }

    /// `None` if the kernel has no such tracepoint.
    pub fn tracepoint(&self, name: &str) -> Option<Vec<Parameter<'a>>> {
        let pointer = self.find(kind::TYPEDEF, &format!("btf_trace_{name}"))?;
        // The first parameter is the tracing framework's own (`btf_trace_##call`):
        // https://github.com/gregkh/linux/blob/v6.12.122/include/trace/bpf_probe.h#L66
        self.parameters(pointer.size_or_type, 1)
    }

    /// `None` if the kernel has no such function.
    pub fn function(&self, name: &str) -> Option<Vec<Parameter<'a>>> {
        self.parameters(self.resolve(self.function_id(name)?)?.size_or_type, 0)
    }

    pub fn struct_id(&self, name: &str) -> Option<u32> {
        self.named.get(&(kind::STRUCT, name.as_bytes())).copied()
    }

    pub fn function_id(&self, name: &str) -> Option<u32> {
        let wanted = [name.as_bytes(), b"\0"].concat();
        let id = self.types.iter().position(|found| {
            found.kind == kind::FUNCTION
                && self
                    .strings
                    .get(found.name as usize..)
                    .is_some_and(|text| text.starts_with(&wanted))
        })?;
        Some(id as u32 + 1)
    }

    fn parameters(&self, prototype: u32, skipped: usize) -> Option<Vec<Parameter<'a>>> {
        let prototype = self.resolve(prototype)?;
        let parameters = prototype.items.chunks_exact(8).skip(skipped).map(|parameter| {
            let found = self.resolve(word(parameter, 1)?)?;
            Some(match found.kind {
                kind::POINTER => Parameter::PointerTo(
                    self.resolve(found.size_or_type).map_or("void", |to| self.name(to.name)),
                ),
                _ => Parameter::Bytes(self.size_of(found)?),
            })
        });
        parameters.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic BTF for:
    /// `struct bio { int flags:3; union { int size; }; }`, a function also named `bio`,
    /// `enum { REQ_OP_FLUSH = 2 }` and `typedef void (*btf_trace_q)(void *, struct bio *, int)`.
    fn synthetic() -> Vec<u8> {
        let strings = b"\0bio\0flags\0size\0REQ_OP_FLUSH\0btf_trace_q\0";
        let info = |kind: u32, count: u32| kind << 24 | count;
        let types: &[&[u32]] = &[
            &[0, info(kind::INT, 0), 4, 32],
            &[0, info(kind::UNION, 1), 4, 11, 1, 0],
            &[1, info(kind::STRUCT, 2) | 1 << 31, 16, 5, 1, 3 << 24, 0, 2, 64],
            &[0, info(kind::POINTER, 0), 3],
            &[0, info(kind::POINTER, 0), 0],
            &[0, info(kind::PROTOTYPE, 3), 0, 0, 5, 0, 4, 0, 1],
            &[1, info(kind::FUNCTION, 1), 6],
            &[0, info(kind::POINTER, 0), 6],
            &[29, info(kind::TYPEDEF, 0), 8],
            &[0, info(kind::ENUM, 1), 4, 16, 2],
        ];
        let length = types.concat().len() as u32 * 4;
        let header = [24, 0, length, length, strings.len() as u32];
        let words = header.into_iter().chain(types.concat()).flat_map(u32::to_ne_bytes);
        MAGIC.to_ne_bytes().into_iter().chain([1, 0]).chain(words).chain(*strings).collect()
    }

    #[test]
    fn finds_fields_enumerators_and_prototypes() {
        let data = synthetic();
        let btf = Btf::parse(&data).unwrap();
        assert_eq!(btf.struct_size("bio"), Some(16));
        assert_eq!(btf.field("bio", "size"), Some(Field { offset: 8, size: 4 }));
        assert_eq!(btf.field("bio", "flags"), None);
        assert_eq!(btf.enumerators(&["REQ_"])["REQ_OP_FLUSH"], 2);
        assert_eq!(
            btf.tracepoint("q"),
            Some(vec![Parameter::PointerTo("bio"), Parameter::Bytes(4)])
        );
        assert_eq!(btf.tracepoint("absent"), None);
    }

    #[test]
    fn truncated_btf_is_refused() {
        let data = synthetic();
        assert!((0..data.len()).all(|length| Btf::parse(&data[..length]).is_err()));
    }
}
