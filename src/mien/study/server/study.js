// Leads an observer through a study: instructions, training, trials with a break halfway, and thanks.
"use strict";

const BLANK = 250;  // milliseconds between trials, so that a change cannot be seen as flicker
const TURN_KEYS = { a: -0.1, d: 0.1 };
const nextFrame = () => new Promise(requestAnimationFrame);
let table, clock;

// Resolves to the button of this screen that is next clicked, or whose key is pressed.
function pressed(screen) {
  const buttons = [...byId(screen).querySelectorAll("button[data-keys]")];
  return new Promise((resolve) => {
    const press = (button) => {
      document.onkeydown = null;
      buttons.forEach((each) => (each.onclick = null));
      button.blur();
      resolve(button);
    };
    buttons.forEach((button) => (button.onclick = () => press(button)));
    document.onkeydown = (event) => {
      const button = buttons.find(({ dataset }) => dataset.keys.split(",").includes(event.key));
      if (!button || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
      if (screen !== "trial" && event.target.matches("button")) return;  // the focused button takes the key
      event.preventDefault();
      press(button);
    };
  });
}

async function wait(screen) {
  show(screen);
  await pressed(screen);
}

function place([reference, ...slots]) {
  byId("reference").hidden = !reference;
  byId("reference").firstElementChild.replaceChildren(...(reference ? [reference.element] : []));
  slots.forEach(({ element }, slot) => byId(`slot${slot}`).firstElementChild.replaceChildren(element));
}

// Shows the next trial, and resolves to the answer. The time is measured from the first frame that shows the stimuli.
async function ask({ done, training, trials, milliseconds, next: [trial, following] }) {
  byId("count").textContent = done < training ? `Practice ${done + 1} of ${training}` : `${done - training + 1} of ${trials}`;
  byId("reference").hidden = trial.common === null;
  show("trial");
  const [stimuli] = await Promise.all([loadTrial(trial), pause(BLANK)]);
  await nextFrame();
  place(stimuli);
  table = turntable(stimuli.filter(Boolean), trial.turn);
  byId("trial").classList.add("shown");
  await nextFrame();
  const began = performance.now(), taken = () => Math.round(performance.now() - began);
  clock = () => milliseconds + taken();
  document.body.dataset.trial = done;
  if (following) loadTrial(following).catch(() => {});  // a failure is reported when that trial is shown
  const button = await pressed("trial"), answer = { ticket: trial.ticket, answer: Number(button.value), milliseconds: taken() };
  byId("trial").classList.remove("shown");
  delete document.body.dataset.trial;
  table.stop();
  table = clock = undefined;
  return answer;
}

async function run() {
  const key = observerKey();
  let state = await request("api/state", { key });
  if (!state?.done) {
    await wait("welcome");
    state = await request("api/join", { key, body: {} });
  } else if (state.next.length) {
    byId("progress").textContent = `You are observer ${state.observer}. Your answers so far are saved: ${state.done}.`;
    await wait("resume");
  }
  for (let first = true; state.next.length; first = false) {
    const done = state.done - state.training;
    keepOnly(state.next);
    loadTrial(state.next[0]).catch(() => {});
    if (done === 0 && state.training) await wait("ready");
    if (done === Math.floor(state.trials / 2) && state.trials >= 4 && !first) await wait("break");
    state = await request("api/answer", { key, body: await ask(state) });
  }
  byId("number").textContent = state.observer;
  show("thanks");
}

setInterval(() => {
  const seconds = Math.floor(clock?.() / 1000);
  if (clock) byId("timer").textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}, 250);
addEventListener("keydown", ({ key }) => key.toLowerCase() in TURN_KEYS && table?.turn(TURN_KEYS[key.toLowerCase()]));
for (const frame of document.querySelectorAll(".frame")) {
  frame.onpointerdown = (event) => frame.setPointerCapture(event.pointerId);
  frame.onpointermove = (event) => event.buttons && table?.turn(event.movementX / 150);
}
for (const button of document.querySelectorAll(".another")) button.onclick = nextObserver;
byId("reload").onclick = () => location.reload();
stage.addEventListener("webglcontextlost", () => location.reload());
run().catch(fail);
