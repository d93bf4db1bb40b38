//! A file's function bodies, and all the rest.
//!
//! This is no C++ parser. A body that it misses stays in the skeleton, and one that it imagines is
//! unknown to the baseline, so either mistake only makes more tests run.

use lib_common::cpp::Token;

/// Their parentheses are no parameter list.
const ATTRIBUTES: [&str; 5] = ["__attribute__", "__declspec", "alignas", "decltype", "__align__"];

pub struct Outline<'a> {
    /// What is outside function bodies, and the directives in them that last beyond their end.
    pub skeleton: Vec<Token<'a>>,
    pub functions: Vec<Function<'a>>,
}

pub struct Function<'a> {
    pub head: Vec<Token<'a>>,
    /// From `{` to `}`.
    pub body: &'a [Token<'a>],
}

impl<'a> Outline<'a> {
    /// `None` if the braces do not pair up, as when both arms of an `#if` open one.
    pub fn of(tokens: &'a [Token<'a>]) -> Option<Self> {
        let mut outline = Self { skeleton: Vec::new(), functions: Vec::new() };
        let mut head: Vec<Token> = Vec::new();
        let (mut position, mut parentheses, mut scopes) = (0, 0usize, 0usize);
        while let Some(token) = tokens.get(position) {
            let mut taken = &tokens[position..=position];
            match token.text {
                "{" if parentheses == 0 && is_function_head(&head) => {
                    taken = braced(&tokens[position..])?;
                    if !initializes_member(&head) {
                        let lasting = |token: &&Token| token.is_directive() && !is_local_pragma(token);
                        outline.skeleton.push(*token);
                        outline.skeleton.extend(taken.iter().filter(lasting));
                        outline.functions.push(Function { head: std::mem::take(&mut head), body: taken });
                        position += taken.len();
                        continue;
                    }
                    head.extend(taken);
                }
                ";" | "{" | "}" if parentheses == 0 => {
                    scopes = (scopes + usize::from(token.text == "{")).checked_sub(usize::from(token.text == "}"))?;
                    head.clear();
                }
                _ if token.is_directive() => {}
                text => {
                    parentheses = (parentheses + usize::from(text == "(")).checked_sub(usize::from(text == ")"))?;
                    head.push(*token);
                }
            }
            outline.skeleton.extend(taken);
            position += taken.len();
        }
        (scopes == 0 && parentheses == 0).then_some(outline)
    }

    /// With OpenMP or OpenACC offloading, functions go to the GPU with no mark of their own.
    pub fn offloads_functions(&self) -> bool {
        let in_bodies = self.functions.iter().flat_map(|function| function.body);
        self.skeleton.iter().chain(in_bodies).filter(|token| token.is_directive()).any(|directive| {
            let words: Vec<&str> =
                directive.text[1..].split([' ', '\t', '(']).filter(|word| !word.is_empty()).collect();
            match words[..] {
                ["pragma", "omp", ..] => words.contains(&"target"),
                ["pragma", "acc", ..] => true,
                _ => directive.text.contains("force_cuda_host_device"),
            }
        })
    }
}

impl Function<'_> {
    pub fn first_line(&self) -> u32 {
        self.head[0].line
    }

    pub fn last_line(&self) -> u32 {
        self.body[self.body.len() - 1].line
    }

    /// The line of a `TEST(...) {` also registers that test, which every test of the program does.
    pub fn first_own_line(&self) -> u32 {
        let is_registered =
            matches!(&self.head[..], [name, open, ..] if name.text.contains("TEST") && open.text == "(");
        if is_registered && self.body[1].line > self.body[0].line { self.body[1].line } else { self.first_line() }
    }

    pub fn is_gpu_code(&self) -> bool {
        // A keyword may stand within `__attribute__((...))`, but a macro in parentheses is no specifier.
        self.head.iter().any(|token| !token.is_macro() && token.marks_gpu_code())
            || outside_parentheses(&self.head).any(Token::marks_gpu_code)
    }

    pub fn may_run_at_compile_time(&self) -> bool {
        let mut macros = outside_parentheses(&self.head).filter(|token| token.is_macro());
        self.head.iter().any(|token| ["constexpr", "consteval"].contains(&token.text))
            || macros.any(|token| token.text.contains("CONSTEXPR") || token.text.contains("CONSTEVAL"))
    }

    /// Even at `-O0` such a function can vanish into its caller, with no line of its own.
    pub fn is_always_inlined(&self) -> bool {
        self.head.iter().any(|token| {
            let word = token.text.to_lowercase().replace('_', "");
            word.contains("alwaysinline") || word.contains("forceinline")
        })
    }
}

/// From the opening brace at the start to its partner.
pub fn braced<'a>(tokens: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += i64::from(token.text == "{") - i64::from(token.text == "}");
        depth == 0
    })?;
    Some(&tokens[..=end])
}

fn is_local_pragma(directive: &Token) -> bool {
    let mut words = directive.text[1..].split_whitespace();
    words.next() == Some("pragma") && words.next().is_some_and(|kind| ["omp", "acc", "unroll"].contains(&kind))
}

/// Leaves out what is between parentheses, but not the outermost parentheses themselves.
fn outside_parentheses<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = &'a Token<'a>> {
    let mut depth = 0;
    tokens.iter().filter(move |token| {
        depth -= i64::from(token.text == ")");
        let is_outside = depth == 0;
        depth += i64::from(token.text == "(");
        is_outside
    })
}

/// It has a parameter list, and is no variable with a value.
fn is_function_head(head: &[Token]) -> bool {
    let (mut has_parameters, mut template_depth, mut previous) = (false, 0, "");
    for token in outside_parentheses(head) {
        match token.text {
            "<" if previous == "template" || template_depth > 0 => template_depth += 1,
            ">" | ">>" if template_depth > 0 => template_depth -= token.text.len() as i64,
            _ if template_depth > 0 => {}
            "=" if previous != "operator" => return false,
            "(" if !ATTRIBUTES.contains(&previous) => has_parameters = true,
            // A macro call with no semicolon may stand before a scope.
            "namespace" | "class" => has_parameters = false,
            _ => {}
        }
        previous = token.text;
    }
    has_parameters
}

/// Whether the brace after this head is that of `Type() : member{`.
fn initializes_member(head: &[Token]) -> bool {
    let mut after_parameters = outside_parentheses(head).skip_while(|token| token.text != ")");
    after_parameters.any(|token| token.text == ":")
        && head.last().is_some_and(|last| last.is_word() || last.text == ">")
}
