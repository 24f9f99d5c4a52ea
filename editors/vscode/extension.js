// Starts `plimsoll lsp` for Plimsoll files.
"use strict";

const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {import("vscode-languageclient/node").LanguageClient | undefined} */
let client;

exports.activate = () => {
  const settings = workspace.getConfiguration("plimsoll");
  const target = settings.get("target");
  const server = {
    command: settings.get("path"),
    args: target ? ["lsp", "--target", target] : ["lsp"],
  };
  client = new LanguageClient("plimsoll", "Plimsoll", server, {
    documentSelector: [{ language: "plimsoll" }],
  });
  return client.start();
};

exports.deactivate = () => client?.stop();
