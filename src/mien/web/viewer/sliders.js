// A slider for each change of shape. It moves a mesh, landmarks, or a bar for each feature.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const floats = (text) => new Float32Array(bytes(text).buffer);
const state = { yaw: data.triangles ? 0.35 : 0, pitch: 0, heat: false };
const corners = data.triangles && new Uint32Array(bytes(data.triangles).buffer);
const panels = [...document.querySelectorAll("#sliders figure")].map((figure, at) => ({
  ...data.panels[at], frames: data.panels[at].frames.map(floats),
  canvas: figure.querySelector("canvas"), slider: figure.querySelector("input"), output: figure.querySelector("output"),
}));
let white;

function between(frames, share) {
  const first = Math.min(Math.floor(share * (frames.length - 1)), frames.length - 2);
  const rest = share * (frames.length - 1) - first;
  return frames[first].map((value, i) => value + rest * (frames[first + 1][i] - value));
}

function normalsOf(points) {
  const sums = new Float32Array(points.length), normals = new Int16Array(points.length);
  for (let t = 0; t < corners.length; t += 3) {
    const a = 3 * corners[t], b = 3 * corners[t + 1], c = 3 * corners[t + 2];
    for (let k = 0; k < 3; k++) {
      const i = (k + 1) % 3, j = (k + 2) % 3;
      const part = (points[b + i] - points[a + i]) * (points[c + j] - points[a + j])
                 - (points[b + j] - points[a + j]) * (points[c + i] - points[a + i]);
      sums[a + k] += part; sums[b + k] += part; sums[c + k] += part;
    }
  }
  for (let v = 0; v < sums.length; v += 3) {
    const scale = 32767 / (Math.hypot(sums[v], sums[v + 1], sums[v + 2]) || 1);
    for (let k = 0; k < 3; k++) normals[v + k] = sums[v + k] * scale;
  }
  return normals;
}

function drawSurface(panel, points, view) {
  if (!gl) return;
  const count = points.length / 3;
  const piece = { first: 0, count: corners.length / 3, texture: 0, colour: data.clay, wrap: [gl.REPEAT, gl.REPEAT], cutoff: 0, twoSided: true };
  const mesh = { positions: points, normals: normalsOf(points), uv: new Float32Array(2 * count),
                 colours: new Uint8Array(4 * count).fill(255), heat: panel.heat, triangles: corners, pieces: [piece] };
  const model = uploadMesh(mesh, [(white ??= uploadTexture(new ImageData(new Uint8ClampedArray(4).fill(255), 1)))], data.light);
  paint(panel.canvas, model, { ...view, mode: state.heat ? "saliency" : "shaded" });
  model.free();
}

// Clears a canvas, and returns a 2D context whose coordinates run from 0 to 1000.
function pen(canvas, side) {
  canvas.width = canvas.height = side;
  const context = canvas.getContext("2d");
  context.scale(side / 1000, side / 1000);
  return context;
}

function drawPoints(panel, points, { turn, centre, extent, side }) {
  const context = pen(panel.canvas, side), middle = between(panel.frames, 0.5);
  const along = (shape, v, row) => [0, 1, 2].reduce((sum, k) => sum + turn[3 * row + k] * (shape[v + k] - centre[k]), 0) / extent[0];
  const place = (shape, v) => [500 + 500 * along(shape, v, 0), 500 - 500 * along(shape, v, 1)];
  Object.assign(context, { strokeStyle: "#f7a463", fillStyle: "#e9e6e2", lineWidth: 4 });
  for (let v = 0; v < points.length; v += 3) {
    const [x, y] = place(points, v);
    context.stroke(new Path2D(`M${place(middle, v)}L${x},${y}`));
    context.fillRect(x - 5, y - 5, 10, 10);
  }
}

function drawBars(panel, values, { side }) {
  const context = pen(panel.canvas, side), step = 960 / Math.max(values.length, 12);
  Object.assign(context, { font: `${Math.min(40, 0.7 * step)}px system-ui`, textBaseline: "middle" });
  values.forEach((value, i) => {
    context.fillStyle = value > 0 ? "#e0725c" : "#6aa5d8";
    context.fillRect(740, 20 + (i + 0.15) * step, 480 * value / data.view.width, 0.7 * step);
    context.fillStyle = "#e9e6e2";
    context.fillText(data.names[i], 20, 20 + (i + 0.5) * step, 460);
  });
}

function draw(chosen = panels) {
  for (const panel of chosen) {
    const share = Number(panel.slider.value), [low, high] = panel.ends;
    panel.output.textContent = typeof low === "string" ? `${Math.round(100 * share)}% from ${low} to ${high}`
      : Number((low + share * (high - low)).toPrecision(4));
    const drawer = corners ? drawSurface : data.names ? drawBars : drawPoints;
    drawer(panel, between(panel.frames, share), viewOf(panel.canvas, data.view, state.yaw, state.pitch));
  }
  document.body.dataset.drawn = Number(document.body.dataset.drawn ?? 0) + 1;
}

function turnAll(yaw, pitch) {
  Object.assign(state, { yaw: state.yaw + yaw, pitch: Math.max(-1.5, Math.min(1.5, state.pitch + pitch)) });
  draw();
}

for (const panel of panels) {
  panel.slider.oninput = () => draw([panel]);
  if (data.turns) turnable(panel.canvas, turnAll);
}
if (corners) {
  const button = document.getElementById("heat");
  button.onclick = () => {
    button.setAttribute("aria-pressed", (state.heat = !state.heat));
    draw();
  };
  if (!gl) document.getElementById("status").textContent = "The sliders need WebGL2, which this browser lacks.";
}
addEventListener("resize", () => draw());
draw();
