//! The same interface where there is no sandbox. None of these types has a value, so no command can run.

use std::path::{Path, PathBuf};

use crate::{Command, Error, Isolation, Limits, Output, SandboxConfig, Spec};

#[derive(Debug, Clone)]
pub enum Sandbox {}

pub enum Session {}

#[derive(Clone)]
pub enum Layer {}

impl Sandbox {
    pub fn new(_: SandboxConfig) -> Result<Self, Error> {
        Err(Error::Unsupported)
    }

    pub async fn probe(&self, _: &Path) -> Result<Isolation, Error> {
        match *self {}
    }

    pub async fn session(&self, _: Spec) -> Result<Session, Error> {
        match *self {}
    }

    pub fn create_storage(&self, _: &Path) -> Result<(), Error> {
        match *self {}
    }

    pub fn remove_abandoned_layers(&self, _: &Path) {
        match *self {}
    }

    pub fn limits(&self) -> Limits {
        match *self {}
    }

    pub fn path(&self) -> &str {
        match *self {}
    }

    pub fn toolchains(&self) -> Vec<&'static str> {
        match *self {}
    }

    pub async fn settled(&self) {
        match *self {}
    }
}

impl Session {
    pub async fn run(&self, _: Command) -> Result<Output, Error> {
        match *self {}
    }

    pub async fn start(&mut self, _: Command) -> Result<Output, Error> {
        match *self {}
    }

    pub fn take_refusals(&self) -> Vec<String> {
        match *self {}
    }

    pub async fn close(self) -> Layer {
        match self {}
    }
}

impl Layer {
    pub fn path(&self) -> PathBuf {
        match *self {}
    }
}
