// Shared by all served pages: requests that survive a server restart, secret keys, and switching between screens.
"use strict";

const byId = (id) => document.getElementById(id);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

class Refused extends Error {}

// Every request can be repeated without harm, so this tries until the server grants or refuses it.
async function request(url, { key, body, read = "json" } = {}) {
  const headers = { ...(key && { Authorization: `Bearer ${key}` }), ...(body && { "Content-Type": "application/json" }) };
  for (let wait = 100; ; wait = Math.min(2 * wait, 1000)) {
    try {
      const signal = AbortSignal.timeout(read === "json" ? 60e3 : 1800e3);
      const response = await fetch(url, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
      if (response.status < 500) {
        const content = response.ok ? await response[read]() : new Refused(`The server refused (${response.status}).`);
        byId("offline").hidden = true;
        if (!response.ok) throw Object.assign(content, { detail: (await response.json().catch(() => ({}))).detail });
        return content;
      }
    } catch (error) {
      if (error instanceof Refused) throw error;
    }
    byId("offline").hidden = false;
    await pause(wait);
  }
}

function newKey() {
  return Array.from(crypto.getRandomValues(new Uint8Array(24)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// The key is the same in every tab of this browser, until nextObserver drops it.
function observerKey() {
  return (localStorage.mienObserver ??= newKey());
}

function nextObserver() {
  localStorage.removeItem("mienObserver");
  location.reload();
}

function show(screen) {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== screen;
  document.body.dataset.screen = screen;
}

function fail(error) {
  byId("reason").textContent = error.message;
  show("failed");
}
