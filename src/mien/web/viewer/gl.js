// The page's single WebGL2 context, and the functions that mesh and splat rendering share.
"use strict";

const stage = document.createElement("canvas");
const gl = stage.getContext("webgl2", { antialias: true, alpha: false });

// A model's arrays come as base64 in a page, and as bytes from a server.
const bytes = (data) => (typeof data === "string" ? Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0)) : data);
const uniform = (name) => gl.getUniformLocation(gl.getParameter(gl.CURRENT_PROGRAM), name);

function link(vertex, fragment) {
  const linked = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, fragment]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(linked, shader);
  }
  gl.linkProgram(linked);
  gl.useProgram(linked);
  return linked;
}

function buffer(target, content) {
  const made = gl.createBuffer();
  gl.bindBuffer(target, made);
  gl.bufferData(target, content, gl.STATIC_DRAW);
  return made;
}

function release(arrays, buffers, textures = []) {
  gl.deleteVertexArray(arrays);
  buffers.forEach((made) => gl.deleteBuffer(made));
  textures.forEach((made) => gl.deleteTexture(made));
}

// Returns an orthographic view at the size of this square canvas. Angles are in radians.
function viewOf(canvas, { centre, width, depth }, yaw, pitch = 0) {
  const side = Math.max(1, Math.round(canvas.clientWidth * Math.max(devicePixelRatio, 1.5)));
  const [cy, sy, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
  const turn = [cy, 0, sy, sp * sy, cp, -sp * cy, -cp * sy, sp, cp * cy];
  return { turn, centre, extent: [width / 2, width / 2, -depth], side };
}

// Draws what uploadMesh or uploadSplats gave onto a canvas of the page.
function paint(canvas, model, view) {
  if (stage.width !== view.side || stage.height !== view.side) stage.width = stage.height = view.side;
  gl.viewport(0, 0, view.side, view.side);
  gl.enable(gl.BLEND);
  gl.clearColor(0.153, 0.153, 0.153, 1);
  gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
  model.draw(view);
  canvas.width = canvas.height = view.side;
  canvas.getContext("2d").drawImage(stage, 0, 0);
}

// Switches to a program, and gives it the orthographic view. `turn` is a rotation matrix in row-major order.
function useView(program, { turn, centre, extent, mode }) {
  gl.useProgram(program);
  gl.uniformMatrix3fv(uniform("turn"), true, turn);
  gl.uniform3fv(uniform("centre"), centre);
  gl.uniform3fv(uniform("extent"), extent);
  gl.uniform1i(uniform("saliency"), mode === "saliency");
}

// On drags and arrow keys, calls `turn` with the yaw and pitch in radians. `more` maps further keys to actions.
function turnable(canvas, turn, more = {}) {
  const keys = {
    ArrowLeft: () => turn(-0.15, 0), ArrowRight: () => turn(0.15, 0), ArrowUp: () => turn(0, -0.15),
    ArrowDown: () => turn(0, 0.15), ...more,
  };
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => event.buttons && turn(event.movementX / 120, event.movementY / 120);
  canvas.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  };
}
