// Requests, and the state that the server replies with. The page keeps no phrases or takes of its own.

import { say, wait } from "./dom.js";

const POLL_S = 2;
export const GONE = "The server does not answer. Run “mouthed serve” again, and open the address that it prints. What was saved is safe.";
const RESTARTED = "The server was started again. Open the new address that it printed. What was saved is safe.";

const token = new URL(import.meta.url).pathname.split("/")[2];
const watchers = [];
let queue = Promise.resolve();

// Each tab has its own profile and source, which outlast a reload.
export let state = JSON.parse(sessionStorage.getItem("view")) ?? { profile: "", source: "" };

// `watcher` gets each new state, and the one before it.
export const watch = (watcher) => watchers.push(watcher);

function address(path, query) {
  return `/studio/${path}?${new URLSearchParams({ profile: state.profile, source: state.source, ...query })}`;
}

export const openSocket = (query) => new WebSocket(location.origin.replace("http", "ws") + address("live", { ...query, token }));

export async function ask(path, { query, ...options } = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(address(path, query), { headers, ...options }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(GONE);
  });
  if (response.ok) return response;
  if (response.status === 403) throw new Error(RESTARTED);
  const failure = await response.json().catch(() => ({}));
  throw new Error(failure.error ?? `The server failed (${response.status}). Its terminal says why. Try again.`);
}

// Requests that bring a new state go one at a time, so that a late reply never undoes a newer one.
export function update(path, options) {
  const done = queue.then(async () => {
    const { saved, ...latest } = await (await ask(path, options)).json();
    show(latest);
    return saved;
  });
  queue = done.catch(() => {});
  return done;
}

// A change is for the profile that was shown when it was asked for, whichever is shown when its turn comes.
export function change(verb, order = {}, query = {}) {
  const { profile, source } = state;
  return update(verb, { method: "POST", body: JSON.stringify(order), query: { profile, source, ...query } });
}

function show(latest) {
  if (JSON.stringify(latest) === JSON.stringify(state)) return;
  const earlier = state.phrases ? state : {};
  state = latest;
  sessionStorage.setItem("view", JSON.stringify({ profile: state.profile, source: state.source }));
  for (const watcher of watchers) watcher(state, earlier);
}

// Polling brings in what another tab, or the command line, has changed.
export async function follow() {
  for (;;) {
    await update("state").then(() => say("offline", ""), (error) => say("offline", error.message));
    await wait(POLL_S);
  }
}
