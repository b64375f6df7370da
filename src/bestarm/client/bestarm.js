// The client of bestarm for web pages. Nothing here throws, or rejects, if the service fails.
(() => {
  "use strict";
  const script = document.currentScript;
  const url = (script.dataset.url || new URL(".", script.src).href).replace(/\/$/, "");
  const timeout = Number(script.dataset.timeout || 1000);
  const CACHE_MS = 10_000;
  const EVENT_LIFE_MS = 86_400_000;
  const MOST_WAITING = 500;
  const MOST_AT_ONCE = 20; // a request that outlives its page may have 64 KiB
  const LONGEST_PAUSE_MS = 30_000;
  const UNIT = "bestarm", ARM = "bestarm:arm:", EVENT = "bestarm:event:";

  // A browser may refuse storage. All then lasts for as long as the page does.
  const memory = new Map();
  const store = {
    get(name) {
      try { return memory.get(name) ?? localStorage.getItem(name); } catch { return null; }
    },
    set(name, text) {
      try { localStorage.setItem(name, text); } catch { memory.set(name, text); }
    },
    remove(name) {
      memory.delete(name);
      try { localStorage.removeItem(name); } catch {}
    },
    names(prefix) {
      const names = [...memory.keys()];
      try { names.push(...Object.keys(localStorage)); } catch {}
      return names.filter(name => name.startsWith(prefix)).sort();
    },
    json(name) {
      try { return JSON.parse(this.get(name)); } catch { return null; }
    },
  };

  const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
  const warn = text => console.warn(`bestarm: ${text}`);

  function currentUnit() {
    if (script.dataset.unit) return script.dataset.unit;
    if (!store.get(UNIT)) store.set(UNIT, randomId());
    return store.get(UNIT);
  }

  // ?bestarm=hero:B shows that arm. Nothing on such a page counts.
  const previews = new Map(
    new URLSearchParams(location.search).getAll("bestarm").map(text => text.split(/:(.*)/s, 2)),
  );

  // The status is 0 if there was no answer, or none from the service itself.
  async function post(route, body, milliseconds) {
    try {
      const reply = await fetch(url + route, {
        method: "POST",
        headers: {Authorization: `Bearer ${script.dataset.token}`},
        body: JSON.stringify(body),
        keepalive: true,
        signal: AbortSignal.timeout(milliseconds),
      });
      const content = await reply.json();
      if (!reply.ok) warn(content.error);
      return {status: reply.status, content};
    } catch {
      return {status: 0};
    }
  }

  const asking = new Set();

  async function assign(key, {fallback = null, attributes} = {}) {
    const body = {unit: currentUnit(), attributes, preview: previews.get(key)};
    const request = JSON.stringify(body);
    const known = store.json(ARM + key);
    const age = Date.now() - known?.time;
    if (known?.request === request && age >= 0 && age < CACHE_MS) return known.answer;

    const call = post(`/api/experiments/${encodeURIComponent(key)}/assign`, body, timeout);
    asking.add(call);
    const {status, content} = await call;
    asking.delete(call);
    if (status === 200) {
      const entry = {unit: body.unit, request, time: Date.now(), answer: content};
      if (!body.preview) store.set(ARM + key, JSON.stringify(entry));
      return content;
    }
    const isDown = status === 0 || status === 429 || status >= 500;
    if (isDown && known?.unit === body.unit) return {...known.answer, reason: "cached"};
    return {arm: fallback, payload: null, reason: "fallback", probability: null};
  }

  // Each event has an entry of its own, so that no tab overwrites another's.
  function track(event, more) {
    const options = typeof more === "object" ? more ?? {} : {value: more};
    const {value, event_id, eventId = event_id, ...others} = options;
    for (const name in others) warn(`track takes value and eventId, and not ${name}`);
    if (previews.size) return;
    if (store.names(EVENT).length >= MOST_WAITING) return warn("an event is lost, as too many wait");
    const body = {unit: currentUnit(), event, value: value ?? 1, event_id: eventId ?? randomId()};
    store.set(`${EVENT}${Date.now()}:${randomId()}`, JSON.stringify({time: Date.now(), body}));
    flush();
  }

  function waitingEvents() {
    const waiting = [];
    for (const name of store.names(EVENT)) {
      const entry = store.json(name);
      if (Date.now() - entry?.time < EVENT_LIFE_MS) waiting.push({name, body: entry.body});
      else store.remove(name);
    }
    return waiting;
  }

  let sending = null, retry = null, pause = 500;

  async function sendAll() {
    await Promise.all(asking); // an event that overtook its unit's exposure would not count
    clearTimeout(retry);
    let most = MOST_AT_ONCE;
    for (let batch; (batch = waitingEvents().slice(0, most)).length; ) {
      const events = batch.map(own => own.body);
      const {status, content} = await post("/api/events/batch", {events}, 10_000);
      const isRefused = [400, 413, 422].includes(status);
      if (isRefused && batch.length > 1) {
        most = 1; // one bad event must not take the others with it
        continue;
      }
      if (status !== 200 && !isRefused) {
        retry = setTimeout(flush, pause * (1 + Math.random()));
        pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
        return false;
      }
      for (const result of content.results ?? []) {
        if (["refused", "unknown_event"].includes(result.reason)) warn(result.text);
      }
      batch.forEach(own => store.remove(own.name));
      pause = 500;
    }
    return true;
  }

  const flush = () => sending ??= sendAll().finally(() => { sending = null; });

  // For logging out: the next visitor in this browser is somebody else.
  function reset() {
    [UNIT, ...store.names(ARM)].forEach(store.remove);
  }

  const queued = Array.isArray(window.bestarm) ? window.bestarm : [];
  const client = {
    assign, track, flush, reset,
    get unit() { return currentUnit(); },
    push(work) { work(client); },
  };
  window.bestarm = client;
  addEventListener("online", flush);
  for (const work of queued) queueMicrotask(() => work(client));
  queueMicrotask(flush);
})();
