// The one WebGL2 context, and what meshes and splats both need of it.
"use strict";

const stage = document.createElement("canvas");
const gl = stage.getContext("webgl2", { antialias: true, alpha: false });

const bytes = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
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

// Switches to a program, and gives it the orthographic view. `turn` is a rotation by rows.
function useView(program, { turn, centre, extent, mode }) {
  gl.useProgram(program);
  gl.uniformMatrix3fv(uniform("turn"), true, turn);
  gl.uniform3fv(uniform("centre"), centre);
  gl.uniform3fv(uniform("extent"), extent);
  gl.uniform1i(uniform("saliency"), mode === "saliency");
}
