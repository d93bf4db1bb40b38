//! What kind of file a name stands for.

const SOURCE_EXTENSIONS: [&str; 7] = ["c", "cc", "cpp", "cxx", "c++", "cu", "hip"];
const HEADER_EXTENSIONS: [&str; 11] = ["h", "hh", "hpp", "hxx", "h++", "cuh", "inl", "inc", "ipp", "tcc", "tpp"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    Cmake,
    /// C, C++, HIP or CUDA that is compiled by itself.
    Source,
    Header,
    Python,
    Other,
}

impl FileKind {
    pub fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
        match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
            _ if ["cmakelists.txt", "cmakepresets.json"].contains(&&*name) || name.contains(".cmake") => Self::Cmake,
            extension if SOURCE_EXTENSIONS.contains(&extension) => Self::Source,
            extension if HEADER_EXTENSIONS.contains(&extension) => Self::Header,
            "py" => Self::Python,
            _ => Self::Other,
        }
    }
}
