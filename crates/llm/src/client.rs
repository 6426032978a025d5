//! The one loop that every request goes through: budget, send, and then adjust, retry or fall back.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::budget::{RunBudget, estimated_tokens, largest_request};
use crate::conversation::Answer;
use crate::fault::{Complaint, Fault, Kind};
use crate::ledger::{Entry, Meter};
use crate::options::USUAL_OUTPUT_CAP;
use crate::parameters::{Change, Parameters};
use crate::protocol::{Request, Stop, Turn};
use crate::provider::Provider;
use crate::retry::{self, Situation};
use crate::transport::Transport;
use crate::truncation::Reading;
use crate::{Conversation, Endpoint, Error, Options, Record, Reply, explain};

/// Kept back by `room` for the syntax around whatever is pushed next.
const FRAMING_BYTES: usize = 128;
/// Long enough for a local server to load its model.
const PROBE_TIME: Duration = Duration::from_secs(60);

/// One run's client, shared by its parallel conversations.
pub struct Client {
    endpoint: Endpoint,
    options: Options,
    transport: Transport,
    budget: RunBudget,
    learnt: Mutex<Learnt>,
    on_record: Box<dyn Fn(&Record) + Send + Sync>,
    retries: bool,
}

/// What the run has found out about its endpoint.
struct Learnt {
    setup: Setup,
    has_answered: bool,
    /// A `Retry-After` holds back every conversation, not only the one that got it.
    not_before: Instant,
    largest_accepted: usize,
    /// The size to aim below, once the provider has turned a request away as too large.
    ceiling: usize,
    notices: Vec<String>,
}

#[derive(Clone, PartialEq)]
struct Setup {
    /// An index into the endpoint's models. It only moves forward, so that the provider's cache stays warm.
    model: usize,
    parameters: Parameters,
}

/// A request that brought no reply and may be worth another try.
struct Miss {
    fault: Fault,
    bytes: usize,
    output_cap: Option<u64>,
}

impl Client {
    pub fn new(
        endpoint: Endpoint,
        options: Options,
        on_record: impl Fn(&Record) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        options.validate()?;
        let parameters = Parameters::new(&endpoint, endpoint.model(), &options);
        let mut notices = Vec::new();
        if options.effort().is_some_and(|effort| effort != "none") && parameters.effort.is_none() {
            notices.push(explain::EFFORT_DROPPED.to_owned());
        }
        let learnt = Learnt {
            setup: Setup { model: 0, parameters },
            has_answered: false,
            not_before: Instant::now(),
            largest_accepted: 0,
            ceiling: usize::MAX,
            notices,
        };
        Ok(Self {
            transport: Transport::new(&endpoint, options.timeout),
            budget: RunBudget::new(options.run_budget),
            learnt: Mutex::new(learnt),
            on_record: Box::new(on_record),
            retries: true,
            endpoint,
            options,
        })
    }

    /// Gets the model's next turn, and appends it to the conversation on success only.
    pub async fn complete(&self, conversation: &mut Conversation, phase: &str) -> Result<Reply, Error> {
        if Instant::now() >= self.options.deadline {
            return Err(Error::Deadline);
        }
        // Boxed, so that callers' futures stay small.
        let attempts = Box::pin(self.keep_trying(conversation, phase));
        tokio::time::timeout_at(self.options.deadline.into(), attempts).await.map_err(|_| Error::Deadline)?
    }

    /// How many bytes of text, once escaped as JSON, can still be added. It shrinks after an overflow.
    pub fn room(&self, conversation: &Conversation) -> usize {
        let (setup, ceiling) = {
            let learnt = self.learnt();
            (learnt.setup.clone(), learnt.ceiling)
        };
        match self.largest_request(&setup).min(ceiling) {
            usize::MAX => usize::MAX,
            limit => limit.saturating_sub(self.request(&setup, conversation).len() + FRAMING_BYTES),
        }
    }

    pub fn tokens_left(&self) -> u64 {
        self.budget.left()
    }

    /// What the reader of the review should be told, as plain sentences.
    pub fn notices(&self) -> Vec<String> {
        self.learnt().notices.clone()
    }

    pub(crate) async fn probe(endpoint: Endpoint) -> Result<(), Error> {
        let deadline = Instant::now() + PROBE_TIME;
        let options = Options { max_output_tokens: Some(32), deadline, ..Options::default() };
        let client = Self { retries: false, ..Self::new(endpoint, options, |_| {})? };
        let mut conversation = Conversation::new("This is a connection test.", Vec::new());
        conversation.push_user("Reply with the word OK.");
        match client.complete(&mut conversation, "check").await {
            Ok(_) | Err(Error::Truncated | Error::Refused { .. }) => Ok(()),
            Err(Error::Deadline) => Err(Error::Provider {
                message: format!("The model's endpoint did not answer within {} s.", PROBE_TIME.as_secs()),
            }),
            Err(error) => Err(error),
        }
    }

    async fn keep_trying(&self, conversation: &mut Conversation, phase: &str) -> Result<Reply, Error> {
        let (mut model, mut failures) = (0, 0);
        loop {
            let not_before = self.learnt().not_before;
            if not_before > Instant::now() {
                tokio::time::sleep_until(not_before.into()).await;
            }
            let setup = self.learnt().setup.clone();
            let miss = match self.attempt(&setup, conversation, phase).await? {
                Ok(reply) => return Ok(reply),
                Err(Miss { fault: Fault::StaleConnection, .. }) => continue,
                Err(miss) => miss,
            };
            if let Fault::Complaint(complaint) = &miss.fault
                && self.adjust(&setup, complaint, &miss, conversation)?
            {
                continue;
            }
            (model, failures) = (setup.model, if model == setup.model { failures + 1 } else { 1 });
            if let Some(pause) = self.pause_or_fall_back(&setup, &miss.fault, failures)? {
                tokio::time::sleep(pause).await;
            }
        }
    }

    async fn attempt(
        &self,
        setup: &Setup,
        conversation: &mut Conversation,
        phase: &str,
    ) -> Result<Result<Reply, Miss>, Error> {
        let mut request = self.request(setup, conversation);
        let wanted_output = request.output_cap.unwrap_or(USUAL_OUTPUT_CAP);
        let reservation = {
            let bytes = self.within_request_budget(setup, request.len())?;
            self.budget.reserve(estimated_tokens(bytes), wanted_output).await?
        };
        let is_last_of_budget = reservation.output < wanted_output;
        if is_last_of_budget {
            request.output_cap = Some(reservation.output);
        }
        let (body, output_cap) = (request.to_bytes(), request.output_cap);
        let bytes = body.len();
        let model = &self.endpoint.models[setup.model];
        let mut entry = Entry {
            phase,
            model,
            outcome: "cancelled",
            started: Instant::now(),
            request_bytes: bytes,
            meter: Meter::default(),
            price: self.endpoint.prices.get(model),
            reservation,
            on_record: &self.on_record,
        };
        let turn = match self.transport.exchange(body, &mut entry.meter).await {
            Ok(turn) => turn,
            Err(fault) => {
                entry.outcome = fault.outcome();
                return Ok(Err(Miss { fault, bytes, output_cap }));
            }
        };
        self.learnt().has_answered = true;
        let verdict = self.vet(&turn, entry.meter.counts.input, bytes, conversation);
        entry.outcome = match &verdict {
            Ok(()) => "ok",
            Err(Error::Truncated) => "truncated",
            Err(Error::Refused { .. }) => "refused",
            Err(_) => "overflow",
        };
        verdict.map_err(|error| {
            if is_last_of_budget && error == Error::Truncated { self.budget.exhausted() } else { error }
        })?;
        if setup.model > 0 {
            self.learnt().note(format!("The main model was unavailable, so the fallback model {model} was used."));
        }
        let Turn { reply, with_reasoning, without_reasoning, .. } = turn;
        conversation.push_answer(Answer { model: setup.model, with_reasoning, without_reasoning }, &reply.calls);
        Ok(Ok(reply))
    }

    /// Passes only a turn that the model finished, having read the whole prompt.
    fn vet(
        &self,
        turn: &Turn,
        input_tokens: Option<u64>,
        bytes: usize,
        conversation: &mut Conversation,
    ) -> Result<(), Error> {
        let mut learnt = self.learnt();
        if let Some(reported) = input_tokens.filter(|reported| *reported > 0) {
            match conversation.size.read(reported) {
                Reading::Whole => {}
                Reading::Doubtful => learnt.note(explain::DOUBTFUL_COUNTS.to_owned()),
                Reading::Cut => {
                    learnt.ceiling = learnt.ceiling.min((reported as usize * 3).max(learnt.largest_accepted));
                    return Err(explain::silent_truncation(reported, conversation.size.fewest_tokens()));
                }
            }
        }
        match &turn.stop {
            Stop::Finished => {
                learnt.largest_accepted = learnt.largest_accepted.max(bytes);
                Ok(())
            }
            Stop::OutputCap => Err(Error::Truncated),
            Stop::Refused(reason) => Err(Error::Refused { reason: self.endpoint.quote(reason) + "." }),
            Stop::WindowFull => {
                learnt.aim_below(bytes);
                Err(Error::Overflow { reason: "it left no room for the reply in the model's context window.".into() })
            }
        }
    }

    /// Whether a changed request can go at once. Fails if no request of this kind can succeed.
    fn adjust(
        &self,
        setup: &Setup,
        complaint: &Complaint,
        miss: &Miss,
        conversation: &Conversation,
    ) -> Result<bool, Error> {
        let kind = complaint.kind();
        let rejects_tools = !conversation.tools.is_empty() && complaint.rejects_tools();
        let change = match kind {
            Kind::Invalid => self.request(setup, conversation).sent_parameters().change_for(complaint, miss.output_cap),
            Kind::Overflow => setup.parameters.change_for_overflow(complaint, miss.output_cap),
            _ => None,
        };
        let mut learnt = self.learnt();
        match (change, kind) {
            (Some(Change::DropEffort), _) if self.endpoint.provider == Provider::OpenCode => {
                Err(explain::rejected_effort(&self.endpoint, complaint))
            }
            (Some(change), _) => {
                // Otherwise a parallel conversation got here first, and its change may be all that is needed.
                if learnt.setup == *setup {
                    learnt.setup.parameters.apply(change);
                    explain::change(change).into_iter().for_each(|notice| learnt.note(notice.to_owned()));
                }
                Ok(true)
            }
            _ if rejects_tools => Err(Error::ToolsRejected { reason: self.endpoint.quote(&complaint.message) + "." }),
            (None, Kind::Passing | Kind::RateLimit | Kind::NotFound) => Ok(false),
            (None, _) => {
                if kind == Kind::Overflow {
                    learnt.aim_below(miss.bytes);
                }
                Err(explain::fault(&self.endpoint, &miss.fault, 1))
            }
        }
    }

    fn pause_or_fall_back(&self, setup: &Setup, fault: &Fault, failures: u32) -> Result<Option<Duration>, Error> {
        let mut learnt = self.learnt();
        if learnt.setup.model != setup.model {
            return Ok(None);
        }
        let is_final = !self.retries || matches!(fault, Fault::NotPublic | Fault::NotAnApi);
        let fallback = self.endpoint.models.get(setup.model + 1).filter(|_| !matches!(fault, Fault::Unreachable(_)));
        let situation = Situation {
            failures,
            has_answered: learnt.has_answered,
            has_fallback: fallback.is_some(),
            time_left: self.options.deadline.saturating_duration_since(Instant::now()),
        };
        match (retry::pause(fault, &situation), fallback) {
            (Some(pause), _) if !is_final => {
                if let Fault::Complaint(Complaint { retry_after: Some(wait), .. }) = fault {
                    learnt.not_before = learnt.not_before.max(Instant::now() + *wait);
                }
                Ok(Some(pause))
            }
            (None, Some(name)) if !is_final => {
                let parameters = Parameters::new(&self.endpoint, name, &self.options);
                learnt.setup = Setup { model: setup.model + 1, parameters };
                learnt.not_before = Instant::now();
                Ok(None)
            }
            _ => Err(explain::fault(&self.endpoint, fault, failures)),
        }
    }

    fn request<'a>(&'a self, setup: &'a Setup, conversation: &'a Conversation) -> Request<'a> {
        let Setup { model, ref parameters } = *setup;
        Request { endpoint: &self.endpoint, model, parameters, output_cap: parameters.output_cap, conversation }
    }

    fn largest_request(&self, setup: &Setup) -> usize {
        let output_cap = setup.parameters.output_cap.unwrap_or(0);
        self.options.request_budget.map_or(usize::MAX, |budget| largest_request(budget, output_cap))
    }

    fn within_request_budget(&self, setup: &Setup, bytes: usize) -> Result<usize, Error> {
        match self.largest_request(setup) {
            limit if bytes <= limit => Ok(bytes),
            limit => Err(Error::Overflow {
                reason: format!("it has {bytes} bytes, and estimated-request-token-budget leaves room for {limit}."),
            }),
        }
    }

    fn learnt(&self) -> MutexGuard<'_, Learnt> {
        self.learnt.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Learnt {
    fn note(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    fn aim_below(&mut self, refused_bytes: usize) {
        let known_to_fit = if self.largest_accepted < refused_bytes { self.largest_accepted } else { 0 };
        self.ceiling = self.ceiling.min((refused_bytes / 4 * 3).max(known_to_fit));
    }
}
