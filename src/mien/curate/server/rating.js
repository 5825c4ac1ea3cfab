// Leads a rater through the heads. They give a name, and then accept, reject and undo until they stop.
"use strict";

const all = (selector) => document.querySelectorAll(selector);
const pictures = new Map();  // by ticket
let key, state, shownAt;  // shownAt is set only while a head awaits its verdict
let steps = Promise.resolve();

// Sends one request at a time, in the order of the key presses.
const inTurn = (step) => (steps = steps.then(step).catch(fail));

async function load(ticket) {
  const image = Object.assign(new Image(), { alt: "The head to rate" });
  image.src = URL.createObjectURL(await request(`media/${ticket}/0`, { read: "blob" }));
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}

function take(news) {
  state = news;
  for (const ticket of pictures.keys()) if (!state.next.includes(ticket)) pictures.delete(ticket);
  for (const ticket of state.next.filter((each) => !pictures.has(each))) {
    pictures.set(ticket, load(ticket));
    pictures.get(ticket).catch(() => {});  // a failure is reported when that head is shown
  }
  for (const field of all(".name")) field.textContent = state.name;
  for (const field of all(".done")) field.textContent = state.done.toLocaleString("en");
  for (const button of all(".undo")) button.disabled = !state.last;
  byId("role").textContent = state.expert ? " (the expert)" : "";
  byId("last").textContent = state.last ? ` · the last was ${state.last.answer ? "accepted" : "rejected"}` : "";
}

async function present() {
  if (!state.next.length) return show("thanks");
  byId("portrait").replaceChildren(await pictures.get(state.next[0]));
  byId("trial").classList.add("shown");
  show("trial");
  shownAt = performance.now();
  document.body.dataset.trial = state.done;
}

function conceal() {
  shownAt = undefined;
  byId("trial").classList.remove("shown");
  delete document.body.dataset.trial;
}

async function send(url, body) {
  conceal();
  take(await request(url, { key, body }));
  await present();
}

// A verdict counts only for a head that is on the screen. An undo waits for the verdict before it.
function rate(answer) {
  if (shownAt === undefined) return;
  const body = { ticket: state.next[0], answer, milliseconds: Math.round(performance.now() - shownAt) };
  conceal();
  inTurn(() => send("api/answer", body));
}

const undo = () => inTurn(() => state.last && send("api/undo", { ticket: state.last.ticket }));

async function join() {
  if (document.body.dataset.screen !== "welcome") return;
  try {
    take(await request("api/join", { key: (key = newKey()), body: { name: byId("name").value } }));
  } catch (error) {
    byId("problem").textContent = typeof error.detail === "string" ? error.detail : error.message;
    return;
  }
  const known = localStorage.mienRater === state.name;
  localStorage.mienRater = state.name;
  if (known || !state.done) return present();
  show("resume");  // two people may have the same name
  byId("continue").focus();
}

const UNDO = { backspace: undo, u: undo }, accept = () => rate(1), reject = () => rate(0);
const KEYS = { trial: { arrowright: accept, a: accept, arrowleft: reject, r: reject, ...UNDO }, thanks: UNDO };

addEventListener("keydown", (event) => {
  const action = KEYS[document.body.dataset.screen]?.[event.key?.toLowerCase()];
  if (!action || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
for (const [selector, action] of Object.entries({ "#accept": accept, "#reject": reject, ".undo": undo })) {
  for (const button of all(selector)) button.onclick = () => (button.blur(), action());
}
for (const button of all(".another")) {
  button.onclick = () => inTurn(() => (localStorage.removeItem("mienRater"), location.reload()));
}
byId("start").onclick = () => inTurn(join);
byId("name").onkeydown = (event) => void (event.key === "Enter" && !event.isComposing && !event.repeat && inTurn(join));
byId("continue").onclick = () => inTurn(present);
byId("reload").onclick = () => location.reload();
byId("name").value = localStorage.mienRater ?? "";
show("welcome");
byId("name").select();
byId("name").focus();
