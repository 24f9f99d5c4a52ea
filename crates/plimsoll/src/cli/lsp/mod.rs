//! `plimsoll lsp`: a language server on standard input and output.
//!
//! This thread answers from the front end alone, which is quick. Whatever needs the prover or LLVM
//! goes to a second thread, so that it never holds up typing.

mod analysis;
mod bounds;
mod documents;
mod names;
mod ranges;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, RequestId, Response};
use plimsoll::Target;
use plimsoll::{Options, Sources};
use serde_json::{Value as Json, json};

use self::documents::{Documents, diagnostics, range};
use super::Failure;

type Job<'c> = Box<dyn FnOnce() + Send + 'c>;

#[derive(clap::Args)]
pub struct Lsp {
    /// The target whose bounds are shown above each entry.
    #[arg(long, value_name = "T", value_parser = super::flags::target(), default_value_t = Target::baseline())]
    target: Target,
    /// Some clients ask for the only transport by name.
    #[arg(long, hide = true)]
    stdio: bool,
}

impl Lsp {
    pub fn execute(self) -> Result<(), Failure> {
        let (connection, io) = Connection::stdio();
        connection.initialize(capabilities()).map_err(Failure::usage)?;
        let ended = std::thread::scope(|scope| {
            let (jobs, queue) = channel::<Job>();
            scope.spawn(|| {
                plimsoll::with_large_stack(move || queue.into_iter().for_each(|job| job()))
            });
            Server {
                connection: &connection,
                target: self.target,
                documents: Documents::default(),
                edits: Arc::default(),
                jobs,
            }
            .run()
        });
        drop(connection);
        ended.and_then(|()| io.join().map_err(Failure::usage))
    }
}

fn capabilities() -> Json {
    const WHOLE_TEXT: u8 = 1;
    json!({
        "textDocumentSync": { "openClose": true, "change": WHOLE_TEXT, "save": true },
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "renameProvider": true,
        "documentFormattingProvider": true,
        "completionProvider": { "triggerCharacters": [".", ":"] },
        "codeLensProvider": {},
    })
}

struct Server<'c> {
    connection: &'c Connection,
    target: Target,
    documents: Documents,
    /// Counts changes, so that slow work on text that has since changed is dropped.
    edits: Arc<AtomicU64>,
    jobs: Sender<Job<'c>>,
}

/// If the client has gone, the main loop is about to end.
fn send(connection: &Connection, message: impl Into<Message>) {
    _ = connection.sender.send(message.into());
}

fn publish(connection: &Connection, uri: &str, diagnostics: Vec<Json>) {
    let parameters = json!({ "uri": uri, "diagnostics": diagnostics });
    send(connection, Notification::new("textDocument/publishDiagnostics".into(), parameters));
}

impl<'c> Server<'c> {
    fn run(mut self) -> Result<(), Failure> {
        let receiver = &self.connection.receiver;
        // The documents that have changed and are not yet checked, and then not yet proved.
        let (mut unchecked, mut unproved) = (Vec::<String>::new(), Vec::new());
        loop {
            let message = match unchecked.is_empty() && unproved.is_empty() {
                false => receiver.try_recv().ok(),
                true => Some(
                    receiver
                        .recv()
                        .map_err(|_| Failure::usage("the client left without `shutdown`"))?,
                ),
            };
            match message {
                Some(Message::Request(request)) => {
                    if self.connection.handle_shutdown(&request).map_err(Failure::usage)? {
                        self.edits.fetch_add(1, Ordering::SeqCst);
                        return Ok(());
                    }
                    self.answer(request);
                }
                Some(Message::Notification(notification)) => {
                    if let Some(uri) = self.follow(notification) {
                        self.edits.fetch_add(1, Ordering::SeqCst);
                        unchecked = self.documents.affected_by(&uri, unchecked);
                    }
                }
                Some(Message::Response(_)) => {}
                None => match unchecked.pop() {
                    Some(uri) => {
                        unproved.retain(|other| *other != uri);
                        unproved.extend(self.check(&uri).then_some(uri));
                    }
                    None => unproved.drain(..).for_each(|uri| self.prove(uri)),
                },
            }
        }
    }

    /// Follows a change to a document, and gives its address.
    fn follow(&mut self, Notification { method, params }: Notification) -> Option<String> {
        let uri = params["textDocument"]["uri"].as_str()?;
        match method.as_str() {
            "textDocument/didOpen" => {
                self.documents.set(uri, params["textDocument"]["text"].as_str()?)
            }
            "textDocument/didChange" => self
                .documents
                .set(uri, params["contentChanges"].as_array()?.last()?["text"].as_str()?),
            "textDocument/didSave" => {}
            "textDocument/didClose" => {
                self.documents.close(uri);
                publish(self.connection, uri, Vec::new());
            }
            _ => return None,
        }
        Some(uri.to_owned())
    }

    /// Publishes the front end's diagnostics, and says whether it accepts the document.
    fn check(&self, uri: &str) -> bool {
        let Some(source) = self.documents.source(uri) else { return false };
        let (sources, found) = analysis::check(&self.documents, source);
        publish(self.connection, uri, diagnostics(&sources, &found));
        !found.iter().any(|it| it.is_error())
    }

    /// Publishes the diagnostics of the whole compiler, which reads imports from their saved files.
    fn prove(&self, uri: String) {
        let Some(source) =
            self.documents.source(&uri).filter(|it| !self.documents.has_unsaved_import(it))
        else {
            return;
        };
        let (connection, edits) = (self.connection, self.edits.clone());
        let edit = edits.load(Ordering::SeqCst);
        _ = self.jobs.send(Box::new(move || {
            let is_current = || edits.load(Ordering::SeqCst) == edit;
            if let Some(analysis) =
                is_current().then(|| plimsoll::analyse(source, &Options::default()))
                && is_current()
            {
                publish(connection, &uri, diagnostics(&analysis.sources, &analysis.diagnostics));
            }
        }));
    }

    fn answer_later(&self, id: RequestId, answer: impl FnOnce() -> Json + Send + 'c) {
        let (connection, edits) = (self.connection, self.edits.clone());
        let edit = edits.load(Ordering::SeqCst);
        _ = self.jobs.send(Box::new(move || {
            let response = match edits.load(Ordering::SeqCst) == edit {
                true => Response::new_ok(id, answer()),
                false => Response::new_err(
                    id,
                    ErrorCode::ContentModified as i32,
                    "the text has changed".into(),
                ),
            };
            send(connection, response);
        }));
    }

    fn answer(&self, Request { id, method, params }: Request) {
        let (connection, documents) = (self.connection, &self.documents);
        let source = params["textDocument"]["uri"].as_str().and_then(|uri| documents.source(uri));
        let answer = match (method.strip_prefix("textDocument/").unwrap_or_default(), source) {
            ("codeLens", Some(source)) => {
                let target = self.target;
                return self.answer_later(id, move || bounds::lenses(source, target).into());
            }
            ("hover", Some(source)) => {
                let documents = documents.clone();
                return self.answer_later(id, move || {
                    names::hover(&documents, source, &params["position"])
                });
            }
            ("formatting", Some(source)) => Ok(formatting(source.text)),

            ("completion", Some(source)) => {
                Ok(names::completion(documents, source, &params["position"]))
            }
            ("definition", Some(source)) => {
                Ok(names::definition(documents, source, &params["position"]))
            }
            ("references", Some(source)) => Ok(names::references(documents, source, &params)),
            ("rename", Some(source)) => names::rename(documents, source, &params)
                .map_err(|why| (ErrorCode::RequestFailed, why)),
            (_, None) if params["textDocument"].is_object() => {
                Err((ErrorCode::InvalidParams, "the document is not open".into()))
            }
            _ => Err((ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        };
        match answer {
            Ok(result) => send(connection, Response::new_ok(id, result)),
            Err((code, why)) => send(connection, Response::new_err(id, code as i32, why)),
        }
    }
}

/// One edit that replaces the whole text, or none if it is formatted already or does not parse.
fn formatting(text: String) -> Json {
    let mut sources = Sources::new();
    let file = sources.add("", text);
    let whole = plimsoll_syntax::Span { file, start: 0, end: sources.text(file).len() as u32 };
    let formatted =
        plimsoll_syntax::format(&sources, file).ok().filter(|it| it != sources.text(file));
    formatted
        .into_iter()
        .map(|text| json!({ "range": range(&sources, whole), "newText": text }))
        .collect()
}
