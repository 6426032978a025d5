//! What counts as a definition in each grammar.

use crate::Hit;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Language {
    Rust,
    Python,
    Go,
    JavaScript,
    TypeScript,
    Tsx,
    Java,
}

/// What a kind of syntax node makes of the identifier that names it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A definition, inside which values are local.
    Function,
    Definition,
    /// A definition unless it is local.
    Value,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "rs" => Self::Rust,
            "py" | "pyi" => Self::Python,
            "go" => Self::Go,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "java" => Self::Java,
            _ => return None,
        })
    }

    /// Languages of one family can import each other's names.
    pub fn family(self) -> Self {
        if matches!(self, Self::TypeScript | Self::Tsx) { Self::JavaScript } else { self }
    }

    pub fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Java => tree_sitter_java::LANGUAGE,
        }
        .into()
    }

    /// The grammars' own tag queries take longer to compile than a search takes, and miss calls such as `Type::f()`.
    pub fn role(self, kind: &str) -> Option<Role> {
        let [functions, definitions, values] = match self.family() {
            Self::Rust => [
                "function_item function_signature_item",
                "struct_item enum_item union_item trait_item type_item associated_type mod_item macro_definition \
                 const_item static_item enum_variant field_declaration",
                "",
            ],
            Self::Python => ["function_definition", "class_definition", "assignment"],
            Self::Go => [
                "function_declaration method_declaration func_literal",
                "type_spec type_alias method_elem field_declaration",
                "const_spec var_spec",
            ],
            Self::Java => [
                "method_declaration constructor_declaration lambda_expression",
                "class_declaration interface_declaration enum_declaration record_declaration \
                 annotation_type_declaration enum_constant",
                "variable_declarator",
            ],
            Self::JavaScript | Self::TypeScript | Self::Tsx => [
                "function_declaration generator_function_declaration function_expression arrow_function \
                 method_definition",
                "class_declaration abstract_class_declaration interface_declaration type_alias_declaration \
                 enum_declaration internal_module function_signature method_signature abstract_method_signature \
                 public_field_definition field_definition",
                "variable_declarator",
            ],
        };
        let roles = [(functions, Role::Function), (definitions, Role::Definition), (values, Role::Value)];
        roles.into_iter().find(|(kinds, _)| kinds.split_whitespace().any(|listed| listed == kind)).map(|(_, role)| role)
    }

    /// False only if each of these mentions of `name` is surely a use: a member, a path's end, an argument or an import.
    pub fn may_define(self, mentions: &[Hit], name: &str) -> bool {
        mentions.iter().any(|Hit { text, .. }| {
            text.match_indices(name).any(|(start, _)| {
                let (before, after) = (text[..start].trim(), &text[start + name.len()..]);
                let is_import = ["use ", "pub use ", "import ", "from "].iter().any(|word| before.starts_with(word));
                let is_operand = before.ends_with(['.', ':', '(', '&', '<', '[', '=']) || before.ends_with("->");
                let is_qualifier = after.starts_with('.') || after.starts_with("::");
                !is_import && !is_operand && !is_qualifier
            })
        })
    }
}
