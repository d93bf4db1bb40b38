//! C and C++ text as tokens, without comments. A preprocessor directive is one token.

const OPERATORS: [&str; 25] = [
    "<<=", ">>=", "<=>", "...", "->*", "::", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=",
];
const GPU_WORDS: [&str; 5] = ["__global__", "__device__", "__kernel", "amdgpu_kernel", "__launch_bounds__"];
/// Parts of the names of macros that projects wrap those words in.
const GPU_MACRO_PARTS: [&str; 7] = ["DEVICE", "KERNEL", "GLOBAL", "KOKKOS", "GPU", "HIP", "CUDA"];
const RAW_STRING_PREFIXES: [&str; 5] = ["R", "LR", "uR", "UR", "u8R"];
const MAX_DELIMITER_BYTES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    /// Where it begins.
    pub line: u32,
}

impl Token<'_> {
    pub fn is_directive(&self) -> bool {
        self.text.starts_with('#')
    }

    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| is_word_character(first) && !first.is_ascii_digit())
            && self.text.chars().all(is_word_character)
    }

    /// By custom a word in capitals is a macro, which may stand for anything.
    pub fn is_macro(&self) -> bool {
        self.is_word() && self.text.len() > 1 && !self.text.contains(char::is_lowercase)
    }

    /// Whether a function with this among its specifiers may run on a GPU.
    pub fn marks_gpu_code(&self) -> bool {
        let is_gpu_name = || {
            GPU_MACRO_PARTS.iter().any(|part| self.text.contains(part)) || self.text.split('_').any(|part| part == "HD")
        };
        GPU_WORDS.contains(&self.text) || self.is_macro() && is_gpu_name()
    }
}

/// A quick test of whether any token of a file can [mark GPU code](Token::marks_gpu_code).
pub fn may_mark_gpu_code(source: &[u8]) -> bool {
    GPU_WORDS
        .iter()
        .chain(&GPU_MACRO_PARTS)
        .chain(&["HD"])
        .any(|part| memchr::memmem::find(source, part.as_bytes()).is_some())
}

pub fn tokens(source: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest, mut line) = (Vec::new(), source, 1u32);
    while !rest.is_empty() {
        let blank = blank_length(rest);
        let (text, after) = rest.split_at(if blank > 0 { blank } else { token_length(rest) });
        if blank == 0 {
            tokens.push(Token { text: text.trim_end(), line });
        }
        line = line.saturating_add(text.matches('\n').count() as u32);
        rest = after;
    }
    tokens
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == '$' || !character.is_ascii()
}

/// The length of the white space or the comment at the start; 0 if there is none.
fn blank_length(text: &str) -> usize {
    if let Some(comment) = text.strip_prefix("/*") {
        comment.find("*/").map_or(text.len(), |end| end + 4)
    } else if text.starts_with("//") {
        let ends_line = |end: &usize| !text[..*end].trim_end_matches([' ', '\t', '\r']).ends_with('\\');
        text.match_indices('\n').map(|(end, _)| end).find(ends_line).unwrap_or(text.len())
    } else {
        text.len() - text.trim_ascii_start().len()
    }
}

fn token_length(text: &str) -> usize {
    if !text.starts_with('#') {
        return plain_token_length(text);
    }
    let mut end = 1;
    loop {
        let rest = &text[end..];
        end += match rest.as_bytes() {
            [] | [b'\n', ..] | [b'/', b'/', ..] => return end,
            [b'\\', b'\n', ..] => 2,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'/', b'*', ..] => blank_length(rest),
            _ => plain_token_length(rest),
        };
    }
}

fn plain_token_length(text: &str) -> usize {
    let word = text.find(|character| !is_word_character(character)).unwrap_or(text.len());
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        // The apostrophe of 1'000 opens no literal.
        return text.find(|next| !is_word_character(next) && next != '.' && next != '\'').unwrap_or(text.len());
    }
    if RAW_STRING_PREFIXES.contains(&&text[..word])
        && let Some(rest) = text[word..].strip_prefix('"')
        && let Some(length) = rest.bytes().take(MAX_DELIMITER_BYTES + 1).position(|byte| byte == b'(')
    {
        let closing = format!("){}\"", &rest[..length]);
        return text.find(&closing).map_or(text.len(), |end| end + closing.len());
    }
    match text.as_bytes()[0] {
        _ if word > 0 => word,
        quote @ (b'"' | b'\'') => literal_length(text, quote),
        _ => OPERATORS.iter().find(|operator| text.starts_with(**operator)).map_or(1, |operator| operator.len()),
    }
}

/// A quote that is not closed, as in the prose of an `#if 0`, ends with its line.
fn literal_length(text: &str, quote: u8) -> usize {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((position, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.nth(usize::from(text[position..].starts_with("\\\r\n"))),
            b'\n' => return position,
            _ if byte == quote => return position + 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crlf_gives_the_same_tokens_on_the_same_lines() {
        let source = "#define K \\\n __global__\n// a \\\n b\nf(\"x\\\ny\", R\"e()\")e\", 1'0);\n";
        let shape = |source: &str| Vec::from_iter(tokens(source).iter().map(|it| (it.text.replace('\r', ""), it.line)));
        assert_eq!(Vec::from_iter(shape(source).iter().map(|(_, line)| *line)), [1, 5, 5, 5, 6, 6, 6, 6, 6, 6]);
        assert_eq!(shape(&source.replace('\n', "\r\n")), shape(source));
    }
}
