use std::ops::AddAssign;

/// What the fake reported as used. Each wire states it by its own conventions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub(crate) input: u64,
    pub(crate) output: u64,
    pub(crate) cache_read: u64,
    pub(crate) cache_write: u64,
    pub(crate) searches: u64,
    pub(crate) fetches: u64,
}

impl Usage {
    /// Input tokens that were neither read from a cache nor written to one.
    pub fn input(&self) -> u64 {
        self.input
    }

    /// All input tokens, cached or not.
    pub fn total_input(&self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }

    /// Output tokens.
    pub fn output(&self) -> u64 {
        self.output
    }

    /// Input tokens read from a cache.
    pub fn cache_read(&self) -> u64 {
        self.cache_read
    }

    /// Input tokens written to a cache.
    pub fn cache_write(&self) -> u64 {
        self.cache_write
    }

    /// Hosted searches that ran, whether or not the wire has a counter for them.
    pub fn searches(&self) -> u64 {
        self.searches
    }

    /// Hosted page fetches that ran.
    pub fn fetches(&self) -> u64 {
        self.fetches
    }

    pub(crate) fn total(&self) -> u64 {
        self.total_input() + self.output
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input += other.input;
        self.output += other.output;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.searches += other.searches;
        self.fetches += other.fetches;
    }
}

/// The fake's tokenizer: four bytes to a token.
pub(crate) fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}
