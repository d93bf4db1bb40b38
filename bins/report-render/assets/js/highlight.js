// A small lexer for the C family and for Python. Other files are shown plain.

const wordSet = (words) => new Set(words.split(/\s+/));
const NUMBER_AND_WORD = /(\b\d(?:[eEpP][+-]|'(?=\w)|[\w.])*)|([A-Za-z_]\w*)/;

/** A pattern's groups are a comment, a string, a directive, a number and a word. */
function language(extensions, keywords, comment, string, directive) {
  const groups = [comment, string, directive].map((part) => `(${part.source})`).join("|");
  const pattern = new RegExp(`${groups}|${NUMBER_AND_WORD.source}`, "gm");
  return { extensions: wordSet(extensions), keywords: wordSet(keywords), pattern };
}

const LANGUAGES = [
  language(
    "c h cc hh cpp hpp cxx hxx c++ h++ cppm ixx inc inl ipp tcc tpp def cu cuh hip cl",
    `alignas alignof asm auto bool break case catch char class co_await co_return co_yield concept const consteval
     constexpr constinit const_cast continue decltype default delete do double dynamic_cast else enum explicit export
     extern false final float for friend goto if inline int long mutable namespace new noexcept nullptr operator
     override private protected public register reinterpret_cast requires restrict return short signed sizeof static
     static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename union
     unsigned using virtual void volatile while __global__ __device__ __host__ __shared__ __constant__ __kernel`,
    /\/\/.*|\/\*[^]*?(?:\*\/|(?![^]))/,
    /(?:u8|[uUL])?R"(?<fence>[^\s()\\]{0,16})\([^]*?(?:\)\k<fence>"|(?![^]))|"(?:\\[^]|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?/,
    /^[ \t]*#[ \t]*(?:include[ \t]*<[^>\n]*>|\w+)/,
  ),
  language(
    "py pyi pyx",
    `False None True and as assert async await break class continue def del elif else except finally for from global
     if import in is lambda nonlocal not or pass raise return try while with yield`,
    /#.*/,
    /(?<fence>"""|''')(?:\\[^]|[^\\])*?(?:\k<fence>|(?![^]))|"(?:\\[^]|[^"\\\n])*"?|'(?:\\[^]|[^'\\\n])*'?/,
    /^[ \t]*@[\w.]+/,
  ),
];

/** Past this, a file is generated data, which is not worth the wait. */
const MAX_HIGHLIGHTED_CHARACTERS = 2_000_000;

/** The lines of `text`, each a list of `[class, text]` tokens. */
function highlight(path, text) {
  const extension = path.slice(path.lastIndexOf(".") + 1).toLowerCase();
  const syntax = LANGUAGES.find(({ extensions }) => extensions.has(extension));
  const lines = [[]];
  const add = (kind, piece) => {
    piece.split("\n").forEach((part, index) => {
      if (index > 0) lines.push([]);
      if (part) lines.at(-1).push([kind, part]);
    });
  };
  let end = 0;
  for (const match of syntax && text.length <= MAX_HIGHLIGHTED_CHARACTERS ? text.matchAll(syntax.pattern) : []) {
    // The string's named group takes a number too.
    const [token, comment, string, , directive, number] = match;
    const kind = comment ? "comment" : string ? "string" : directive ? "directive" : number ? "literal" : "keyword";
    if (kind === "keyword" && !syntax.keywords.has(token)) continue;
    add(null, text.slice(end, match.index));
    add(kind, token);
    end = match.index + token.length;
  }
  add(null, text.slice(end));
  return lines;
}

const tokenNodes = (tokens = []) => tokens.map(([kind, text]) => (kind ? el(`span.${kind}`, text) : text));
