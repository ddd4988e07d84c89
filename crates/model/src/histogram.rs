/// Counts of observations by range, as one point of a histogram series.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    /// The id that `tsd.core.histograms.config` gives to its encoding. HBase cells begin with it.
    pub codec: u8,
    /// In ascending order of their bounds.
    pub buckets: Vec<Bucket>,
    /// Observations below the first bucket.
    pub underflow: u64,
    /// Observations above the last bucket.
    pub overflow: u64,
}

/// One range of a [`Histogram`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bucket {
    /// The lower bound.
    pub low: f32,
    /// The upper bound.
    pub high: f32,
    /// Observations between them.
    pub count: u64,
}
