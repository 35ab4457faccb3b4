//! The kinds of token that can have a rate of their own.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cost) enum Token {
    Input,
    AudioInput,
    ImageInput,
    VideoInput,
    CacheRead,
    AudioCacheRead,
    ImageCacheRead,
    CacheWrite,
    CacheWrite1h,
    Output,
    Reasoning,
    AudioOutput,
    ImageOutput,
    VideoOutput,
}

impl Token {
    /// This kind, then each wider kind that it is a share of. A token pays the first of their rates that is listed.
    pub(in crate::cost) fn and_wider(self) -> impl Iterator<Item = Token> {
        std::iter::successors(Some(self), |token| match token {
            Token::Input | Token::Output => None,
            Token::AudioInput | Token::ImageInput | Token::VideoInput => Some(Token::Input),
            Token::CacheRead | Token::CacheWrite => Some(Token::Input),
            Token::AudioCacheRead | Token::ImageCacheRead => Some(Token::CacheRead),
            Token::CacheWrite1h => Some(Token::CacheWrite),
            Token::Reasoning | Token::AudioOutput | Token::ImageOutput | Token::VideoOutput => Some(Token::Output),
        })
    }

    pub(in crate::cost) fn is_cache_read(self) -> bool {
        self.and_wider().any(|kind| kind == Token::CacheRead)
    }

    pub(super) fn key(self) -> &'static str {
        match self {
            Token::Input => "input_mtok",
            Token::AudioInput => "input_audio_mtok",
            Token::ImageInput => "input_image_mtok",
            Token::VideoInput => "input_video_mtok",
            Token::CacheRead => "cache_read_mtok",
            Token::AudioCacheRead => "cache_audio_read_mtok",
            Token::ImageCacheRead => "cache_image_read_mtok",
            Token::CacheWrite => "cache_write_mtok",
            Token::CacheWrite1h => "cache_write_1h_mtok",
            Token::Output => "output_mtok",
            Token::Reasoning => "output_reasoning_mtok",
            Token::AudioOutput => "output_audio_mtok",
            Token::ImageOutput => "output_image_mtok",
            Token::VideoOutput => "output_video_mtok",
        }
    }
}
