//! A request's body, joined from pieces that are already serialised. The history comes last, so that each request
//! of a conversation extends the one before, byte for byte.

use serde_json::{Map, Value, json};

use super::{Api, chat, messages, responses};
use crate::conversation::{Input, serialise};
use crate::parameters::Parameters;
use crate::{Conversation, Endpoint};

pub(crate) struct Request<'a> {
    pub endpoint: &'a Endpoint,
    pub model: usize,
    pub parameters: &'a Parameters,
    pub output_cap: Option<u64>,
    pub conversation: &'a Conversation,
}

/// Takes the pieces of a body, and puts the commas between the entries of a list.
pub(super) struct Writer<'a> {
    sink: &'a mut dyn FnMut(&[u8]),
    in_empty_list: bool,
}

impl Writer<'_> {
    pub(super) fn put(&mut self, pieces: &[&[u8]]) {
        pieces.iter().for_each(|piece| (self.sink)(piece));
        self.in_empty_list = false;
    }

    /// Writes text that ends by opening a list.
    pub(super) fn open(&mut self, text: &[u8]) {
        self.put(&[text]);
        self.in_empty_list = true;
    }

    pub(super) fn entry(&mut self, pieces: &[&[u8]]) {
        if !self.in_empty_list {
            (self.sink)(b",");
        }
        self.put(pieces);
    }

    /// An input's texts as one message, in the form that both of OpenAI's protocols take.
    pub(super) fn user_message(&mut self, input: &Input) {
        let Some((first, rest)) = input.texts.split_first() else { return };
        self.entry(&[br#"{"role":"user","content":""#, &first.text]);
        rest.iter().for_each(|user| self.put(&[br"\n\n", &user.text]));
        self.put(&[br#""}"#]);
    }
}

impl Request<'_> {
    pub(crate) fn len(&self) -> usize {
        let mut length = 0;
        self.write(&mut |piece| length += piece.len());
        length
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut body = Vec::with_capacity(self.len());
        self.write(&mut |piece| body.extend_from_slice(piece));
        body
    }

    /// The parameters less those that this conversation has no use for, which a provider cannot have objected to.
    pub(crate) fn sent_parameters(&self) -> Parameters {
        let mut sent = self.parameters.clone();
        sent.json_mode = self.wants_json();
        sent.replay_reasoning &= !self.conversation.rounds.is_empty();
        sent
    }

    pub(super) fn wants_json(&self) -> bool {
        self.parameters.json_mode && self.conversation.expects_json && self.conversation.tools.is_empty()
    }

    /// The body up to its other fields, given these. A null one is left out.
    pub(super) fn write_fields(&self, out: &mut Writer, fields: impl IntoIterator<Item = (&'static str, Value)>) {
        let shared = [
            ("model", json!(self.endpoint.models[self.model])),
            ("stream", json!(self.parameters.stream)),
            ("temperature", json!(self.parameters.temperature)),
            ("cache_control", json!(self.parameters.automatic_caching.then(|| json!({"type": "ephemeral"})))),
        ];
        let fields = shared.into_iter().chain(fields).filter(|(_, value)| !value.is_null());
        let object = serialise(&fields.map(|(name, value)| (name.to_owned(), value)).collect::<Map<_, _>>());
        out.put(&[&object[..object.len() - 1]]);
    }

    /// Each tool is `before`, its name and description, `schema_field`, its schema, and `after`.
    pub(super) fn write_tools(&self, out: &mut Writer, before: &[u8], schema_field: &[u8], after: &[u8]) {
        if self.conversation.tools.is_empty() {
            return;
        }
        out.open(br#","tools":["#);
        for tool in &self.conversation.tools {
            out.entry(&[before, br#""name":""#, &tool.name, br#"","description":""#, &tool.description]);
            out.put(&[br#"",""#, schema_field, br#"":"#, &tool.schema, after]);
        }
        out.put(&[b"]"]);
    }

    /// The history's entries, and the end of the body.
    pub(super) fn write_history(&self, out: &mut Writer, write_input: fn(&mut Writer, &Input)) {
        let shares_reasoning = self.endpoint.provider.shares_reasoning_between_models();
        for round in &self.conversation.rounds {
            write_input(out, &round.input);
            let replays = self.parameters.replay_reasoning && (round.answer.model == self.model || shares_reasoning);
            out.entry(&[if replays { &round.answer.with_reasoning } else { &round.answer.without_reasoning }]);
        }
        write_input(out, &self.conversation.open);
        out.put(&[b"]}"]);
    }

    fn write(&self, sink: &mut dyn FnMut(&[u8])) {
        let out = &mut Writer { sink, in_empty_list: false };
        match self.endpoint.api {
            Api::Chat => chat::write(self, out),
            Api::Responses => responses::write(self, out),
            Api::Messages => messages::write(self, out),
        }
    }
}
