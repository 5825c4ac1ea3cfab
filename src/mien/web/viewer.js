// Meshes and splats side by side, turning together. One WebGL2 context draws each panel in turn.
"use strict";

const VERTEX = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) in vec4 colour;
layout(location = 4) in vec3 heat;
uniform mat3 turn;
uniform vec3 centre, extent;
uniform bool lines;
out vec3 vNormal, vHeat;
out vec2 vUv;
out vec4 vColour;
void main() {
  // Lines come a little forward: with polygon offset, software renderers hide most of them.
  gl_Position = vec4((turn * (position - centre) + vec3(0, 0, lines ? 0.006 * extent.x : 0.0)) / extent, 1.0);
  vNormal = turn * normal; vUv = uv; vColour = colour; vHeat = heat;
}`;

const FRAGMENT = `#version 300 es
precision highp float;
in vec3 vNormal, vHeat;
in vec2 vUv;
in vec4 vColour;
uniform sampler2D image;
uniform vec4 factor, lamps[2];
uniform float cutoff, ambient, gloss;
uniform bool lines, saliency;
out vec4 pixel;
void main() {
  vec4 base = texture(image, vUv) * factor * vec4(pow(vColour.rgb, vec3(2.2)), vColour.a);
  if (base.a < cutoff) discard;
  if (saliency) base.rgb = pow(vHeat, vec3(2.2));
  vec3 n = normalize(gl_FrontFacing ? vNormal : -vNormal), lit = base.rgb * ambient;
  for (int i = 0; i < 2; i++) {
    vec3 towards = normalize(lamps[i].xyz);
    float peak = pow(max(dot(n, normalize(towards + vec3(0, 0, 1))), 0.0), 32.0);
    lit += lamps[i].w * max(dot(n, towards), 0.0) * (base.rgb + gloss * peak);
  }
  pixel = lines ? vec4(0.05, 0.05, 0.08, 0.55) : vec4(pow(lit, vec3(1.0 / 2.2)), 1.0);
}`;

const data = JSON.parse(document.getElementById("data").textContent);
const state = { levels: String(Math.max(data.first, 0)), modes: "shaded", framings: "head", yaw: 0.35, pitch: 0, zoom: 1 };
const uploaded = new Map();
let program, textures, pending;

async function loadTexture(url) {
  const image = new Image();
  image.src = url;
  await image.decode();
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.SRGB8_ALPHA8, gl.RGBA, gl.UNSIGNED_BYTE, image);
  gl.generateMipmap(gl.TEXTURE_2D);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
  return texture;
}

function uploadMesh(mesh) {
  const arrays = gl.createVertexArray();
  gl.bindVertexArray(arrays);
  const layout = [[mesh.positions, 3, gl.FLOAT], [mesh.normals, 3, gl.BYTE], [mesh.uv, 2, gl.FLOAT],
                  [mesh.colours, 4, gl.UNSIGNED_BYTE], [mesh.heat, 3, gl.UNSIGNED_BYTE]];
  layout.forEach(([text, size, type], location) => {
    buffer(gl.ARRAY_BUFFER, bytes(text));
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, type, true, 0, 0);
  });
  const corners = new Uint32Array(bytes(mesh.triangles).buffer);
  const edges = new Uint32Array(2 * corners.length);
  corners.forEach((vertex, i) => {
    edges[2 * i] = vertex;
    edges[2 * i + 1] = corners[i % 3 === 2 ? i - 2 : i + 1];
  });
  const triangles = buffer(gl.ELEMENT_ARRAY_BUFFER, corners);
  return { pieces: mesh.pieces, arrays, triangles, edges: buffer(gl.ELEMENT_ARRAY_BUFFER, edges) };
}

function drawMesh({ pieces, arrays, triangles, edges }, view) {
  useView(program, view);
  gl.enable(gl.DEPTH_TEST);
  gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
  gl.bindVertexArray(arrays);
  for (const lines of view.mode === "wire" ? [false, true] : [false]) {
    gl.uniform1i(uniform("lines"), lines);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, lines ? edges : triangles);
    for (const piece of pieces) {
      gl.bindTexture(gl.TEXTURE_2D, textures[piece.texture]);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, piece.wrap[0]);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, piece.wrap[1]);
      gl.uniform4fv(uniform("factor"), piece.colour);
      gl.uniform1f(uniform("cutoff"), piece.cutoff);
      if (piece.twoSided) gl.disable(gl.CULL_FACE); else gl.enable(gl.CULL_FACE);
      const each = lines ? 6 : 3;
      gl.drawElements(lines ? gl.LINES : gl.TRIANGLES, each * piece.count, gl.UNSIGNED_INT, 4 * each * piece.first);
    }
  }
}

function draw() {
  pending = undefined;
  const canvases = [...document.querySelectorAll("#panels canvas")];
  const side = Math.max(1, Math.round(canvases[0].clientWidth * Math.max(devicePixelRatio, 1.5)));
  if (stage.width !== side || stage.height !== side) stage.width = stage.height = side;
  gl.viewport(0, 0, side, side);
  const [cy, sy, cp, sp] = [Math.cos(state.yaw), Math.sin(state.yaw), Math.cos(state.pitch), Math.sin(state.pitch)];
  const { centre, width } = data.framings[state.framings];
  const half = width / 2 / state.zoom;
  const turn = [cy, 0, sy, sp * sy, cp, -sp * cy, -cp * sy, sp, cp * cy];
  const view = { turn, centre, extent: [half, half, -2 * data.framings.whole.width], side, mode: state.modes };
  canvases.forEach((canvas, panel) => {
    const model = data.models[data.levels[state.levels][panel]];
    canvas.parentNode.style.visibility = model ? "" : "hidden";
    if (!model) return;
    const [upload, paint] = model.pieces ? [uploadMesh, drawMesh] : [uploadSplats, drawSplats];
    if (!uploaded.has(model)) uploaded.set(model, upload(model));
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    paint(uploaded.get(model), view);
    canvas.width = canvas.height = side;
    canvas.getContext("2d").drawImage(stage, 0, 0);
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
  const turn = (x, y) => update({ yaw: state.yaw + x, pitch: state.pitch + y });
  const zoom = (factor) => update({ zoom: state.zoom * factor });
  const keys = {
    ArrowLeft: () => turn(-0.15, 0), ArrowRight: () => turn(0.15, 0), ArrowUp: () => turn(0, -0.15),
    ArrowDown: () => turn(0, 0.15), "+": () => zoom(1.2), "=": () => zoom(1.2), "-": () => zoom(1 / 1.2),
  };
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => event.buttons && turn(event.movementX / 120, event.movementY / 120);
  canvas.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  };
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
  program = link(VERTEX, FRAGMENT);
  gl.uniform4fv(uniform("lamps"), data.light.lamps.flat());
  gl.uniform1f(uniform("ambient"), data.light.ambient);
  gl.uniform1f(uniform("gloss"), data.light.gloss);
  gl.clearColor(0.153, 0.153, 0.153, 1);
  gl.enable(gl.BLEND);
  textures = await Promise.all(data.textures.map(loadTexture));
  addEventListener("resize", () => update());
  update();
}

start();
