// Meshes and splats side by side, turning together. One WebGL2 context draws each panel in turn.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const state = { levels: String(Math.max(data.first, 0)), modes: "shaded", framings: "head", yaw: 0.35, pitch: 0, zoom: 1 };
const uploaded = new Map();
let textures, pending;

async function loadTexture(url) {
  const image = new Image();
  image.src = url;
  await image.decode();
  return uploadTexture(image);
}

function draw() {
  pending = undefined;
  const canvases = [...document.querySelectorAll("#panels canvas")];
  const { centre, width } = data.framings[state.framings];
  const framing = { centre, width: width / state.zoom, depth: 2 * data.framings.whole.width };
  const view = { ...viewOf(canvases[0], framing, state.yaw, state.pitch), mode: state.modes };
  canvases.forEach((canvas, panel) => {
    const model = data.models[data.levels[state.levels][panel]];
    canvas.parentNode.style.visibility = model ? "" : "hidden";
    if (!model) return;
    if (!uploaded.has(model)) uploaded.set(model, model.pieces ? uploadMesh(model, textures, data.light) : uploadSplats(model));
    paint(canvas, uploaded.get(model), view);
    canvas.nextSibling.textContent = model.caption;
  });
  document.body.dataset.drawn = Number(document.body.dataset.drawn ?? 0) + 1;
}

function update(changes = {}) {
  Object.assign(state, changes);
  state.pitch = Math.max(-1.5, Math.min(1.5, state.pitch));
  state.zoom = Math.max(0.3, Math.min(20, state.zoom));
  for (const button of document.querySelectorAll(".controls button")) {
    button.setAttribute("aria-pressed", state[button.parentNode.id] === button.dataset.value);
  }
  for (const part of document.querySelectorAll("[data-level]")) part.hidden = part.dataset.level !== state.levels;
  if (textures) pending ??= requestAnimationFrame(draw);
}

function addPanel() {
  const figure = document.getElementById("panels").appendChild(document.createElement("figure"));
  const canvas = figure.appendChild(document.createElement("canvas"));
  figure.appendChild(document.createElement("figcaption"));
  canvas.tabIndex = 0;
  const zoom = (factor) => update({ zoom: state.zoom * factor });
  const zooms = { "+": () => zoom(1.2), "=": () => zoom(1.2), "-": () => zoom(1 / 1.2) };
  turnable(canvas, (x, y) => update({ yaw: state.yaw + x, pitch: state.pitch + y }), zooms);
  canvas.onwheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400));
  };
}

async function start() {
  for (const button of document.querySelectorAll(".controls button")) {
    button.onclick = () => update({ [button.parentNode.id]: button.dataset.value, ...(button.closest("#framings") && { zoom: 1 }) });
  }
  update();
  if (!gl) {
    document.getElementById("status").textContent = "The turnable view needs WebGL2, which this browser lacks.";
    return;
  }
  Array.from({ length: Math.max(...data.levels.map((level) => level.length)) }, addPanel);
  textures = await Promise.all(data.textures.map(loadTexture));
  addEventListener("resize", () => update());
  update();
}

start();
