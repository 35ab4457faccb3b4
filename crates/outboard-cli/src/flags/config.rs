//! Which configuration to read.

use std::{path::PathBuf, sync::OnceLock};

use clap::{Args, ValueHint};
use etcetera::BaseStrategy;
use outboard::Config;

use crate::{
    exit::{Failure, Outcome},
    hint::quote,
};

const CONFIG_VARIABLE: &str = "OUTBOARD_CONFIG";

#[derive(Args, Clone)]
pub(crate) struct ConfigFlag {
    /// The default model, aliases, providers and ways [default: $OUTBOARD_CONFIG, else outboard/config.yaml in your
    /// configuration folder]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
    /// The file may be a pipe, which can be read only once.
    #[arg(skip)]
    loaded: OnceLock<Config>,
}

impl ConfigFlag {
    pub(crate) fn load(&self) -> Outcome<Config> {
        if let Some(config) = self.loaded.get() {
            return Ok(config.clone());
        }
        let config = self.read()?;
        Ok(self.loaded.get_or_init(|| config).clone())
    }

    /// A file that the user names has to exist, and the default one does not.
    fn read(&self) -> Outcome<Config> {
        if let Some(path) = &self.config {
            return Ok(Config::load(path)?);
        }
        if let Some(path) = std::env::var_os(CONFIG_VARIABLE).filter(|path| !path.is_empty()) {
            return Config::load(path).map_err(|error| Failure::from(error).context(CONFIG_VARIABLE));
        }
        let folders = etcetera::choose_base_strategy().ok();
        let path = folders.map(|folders| folders.config_dir().join("outboard").join("config.yaml"));
        Ok(path.filter(|path| path.exists()).map(Config::load).transpose()?.unwrap_or_default())
    }

    /// This flag as a user would type it again.
    pub(crate) fn word(&self) -> Option<String> {
        self.config.as_ref().map(|path| format!("--config {}", quote(&path.to_string_lossy())))
    }
}
