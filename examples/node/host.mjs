// A host in Node that uses skillopt's JSON commands. Each line on stdin is a user's message.
//
//     node examples/node/host.mjs WORKSPACE SKILL
//
// It needs `skillopt` on the PATH. Its agent is a scripted toy: put your own in `agent`.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

/**
 * The fields that this host reads, of `react`, `record` and `heartbeat` in turn.
 * @typedef {{ continues?: object | null, ids?: string[], notices?: string[] }} Result
 */

/**
 * @param {string} instructions
 * @param {string} _message
 */
function agent(instructions, _message) {
  return instructions.includes("Name the unit") ? "About 900 km." : "About 900.";
}

/**
 * Runs a command. If it fails, it has said why on stderr, and the chat goes on without it.
 * @param {string} workspace
 * @param {string[]} args
 * @returns {Promise<Result>}
 */
async function skillopt(workspace, args, stdin = "") {
  const child = spawn("skillopt", ["--json", "--workspace", workspace, ...args], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  // A command that fails early closes the pipe, and its exit status tells of that.
  child.stdin.on("error", () => {}).end(stdin);
  const [stdout, [status]] = await Promise.all([text(child.stdout), once(child, "close")]);
  return status === 0 ? JSON.parse(stdout) : {};
}

/**
 * @param {string} workspace
 * @param {string} skill
 */
async function main(workspace, skill) {
  /** @type {string | undefined} */
  let awaiting;
  for await (const line of createInterface({ input: process.stdin })) {
    const message = line.trim();
    if (!message) continue;

    // The message labels the turn before. If it goes on with that task, its case says so.
    const reaction = awaiting ? await skillopt(workspace, ["react", skill, awaiting], message) : {};

    const instructions = await readFile(join(workspace, "skills", skill, "SKILL.md"), "utf8");
    const answer = agent(instructions, message);
    console.log(answer);

    const turn = { id: randomUUID(), input: message, output: answer, ...reaction.continues };
    const recorded = await skillopt(workspace, ["record", skill], JSON.stringify(turn));
    awaiting = recorded.ids?.[0];

    // This returns at once, and counts one beat per half hour. A timer would do as well.
    const beat = await skillopt(workspace, ["heartbeat", "--min-gap", "30"]);
    for (const notice of beat.notices ?? []) console.log(notice);
  }
}

const [workspace, skill] = process.argv.slice(2);
if (workspace && skill) {
  await main(workspace, skill);
} else {
  console.error("usage: node host.mjs WORKSPACE SKILL");
  process.exitCode = 2;
}
