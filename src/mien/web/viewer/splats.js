// Gaussian splats (Kerbl et al. 2023): one quad around each projected ellipse, blended from back to front.
"use strict";

const TABLE_WIDTH = 2048;  // in texels; every WebGL2 implementation supports this size

// A splat's rows are its three scaled axes, its opacity, its saliency's colour, and its harmonics.
const SPLAT_VERTEX = `#version 300 es
layout(location = 0) in int splat;
uniform highp sampler2D centres, rows;
uniform mat3 turn;
uniform vec3 centre, extent;
uniform float side, basis[16];
uniform int harmonics;
uniform bool saliency;
flat out vec2 vMiddle;
flat out vec3 vInverse;
flat out vec4 vColour;
vec3 texel(highp sampler2D table, int at) {
  return texelFetch(table, ivec2(at % ${TABLE_WIDTH}, at / ${TABLE_WIDTH}), 0).rgb;
}
void main() {
  int first = splat * (5 + harmonics);
  float pixels = side / 2.0 / extent.x, opacity = texel(rows, first + 3).r;
  mat3 axes = transpose(turn * mat3(texel(rows, first), texel(rows, first + 1), texel(rows, first + 2))) * pixels;
  vec3 u = axes[0], v = axes[1], area = cross(u, v), colour = vec3(0.5);
  float xx = dot(u, u) + 0.3, xy = dot(u, v), yy = dot(v, v) + 0.3;
  for (int k = 0; k < harmonics; k++) colour += basis[k] * texel(rows, first + 5 + k);
  vColour = vec4(saliency ? texel(rows, first + 4) : max(colour, 0.0), opacity);
  vInverse = vec3(yy, -xy, xx) / (dot(area, area) + 0.3 * (xx + yy - 0.3));
  vMiddle = (turn * (texel(centres, splat) - centre)).xy * pixels + side / 2.0;
  // Half a pixel more than where alpha falls to 1/255, as the stage is multisampled.
  vec2 reach = sqrt(2.0 * log(max(255.0 * opacity, 1.0)) * vec2(xx, yy)) + 0.5;
  vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0 - 1.0;
  gl_Position = vec4((vMiddle + corner * reach) / side * 2.0 - 1.0, 0.0, 1.0);
}`;

const SPLAT_FRAGMENT = `#version 300 es
precision highp float;
flat in vec2 vMiddle;
flat in vec3 vInverse;
flat in vec4 vColour;
uniform bool outlines;
out vec4 pixel;
void main() {
  vec2 d = gl_FragCoord.xy - vMiddle, slope = vec2(dot(vInverse.xy, d), dot(vInverse.yz, d));
  float q = dot(d, slope), alpha = min(0.99, vColour.a * exp(-0.5 * q));
  if (alpha < 1.0 / 255.0) discard;
  bool onOutline = outlines && abs(q - 1.0) < length(slope);  // within half a pixel of one standard deviation
  pixel = vec4((onOutline ? vec3(0.05, 0.05, 0.08) : vColour.rgb) * alpha, alpha);
}`;

let splatProgram;

// The real spherical harmonics along a unit direction, as in asset/splats/harmonics.py.
function harmonicBasis(x, y, z) {
  const [xx, yy, zz] = [x * x, y * y, z * z];
  return [
    0.28209479, -0.48860251 * y, 0.48860251 * z, -0.48860251 * x,
    1.09254843 * x * y, -1.09254843 * y * z, 0.31539157 * (2 * zz - xx - yy), -1.09254843 * x * z, 0.54627422 * (xx - yy),
    -0.59004359 * y * (3 * xx - yy), 2.89061144 * x * y * z, -0.4570458 * y * (4 * zz - xx - yy),
    0.37317633 * z * (2 * zz - 3 * (xx + yy)), -0.4570458 * x * (4 * zz - xx - yy), 1.44530572 * z * (xx - yy),
    -0.59004359 * x * (xx - 3 * yy),
  ];
}

function uploadTable(values, format, type) {
  const height = Math.ceil(values.length / 3 / TABLE_WIDTH);
  const padded = new values.constructor(3 * TABLE_WIDTH * height);
  padded.set(values);
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, format, TABLE_WIDTH, height, 0, gl.RGB, type, padded);
  for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
  return texture;
}

function uploadSplats(splats) {
  const centres = new Float32Array(bytes(splats.centres).buffer);
  const tables = {
    rows: uploadTable(new Uint16Array(bytes(splats.rows).buffer), gl.RGB16F, gl.HALF_FLOAT),
    centres: uploadTable(centres, gl.RGB32F, gl.FLOAT),
  };
  const order = Int32Array.from({ length: centres.length / 3 }, (_, i) => i);
  const arrays = gl.createVertexArray();
  gl.bindVertexArray(arrays);
  const orderBuffer = buffer(gl.ARRAY_BUFFER, order);
  gl.enableVertexAttribArray(0);
  gl.vertexAttribIPointer(0, 1, gl.INT, 0, 0);
  gl.vertexAttribDivisor(0, 1);
  return {
    draw: (view) => drawSplats({ harmonics: splats.harmonics, centres, tables, order, orderBuffer, arrays }, view),
    free: () => release(arrays, [orderBuffer], Object.values(tables)),
  };
}

function drawSplats({ harmonics, centres, tables, order, orderBuffer, arrays }, view) {
  const [x, y, z] = view.turn.slice(6);  // towards the viewer
  const nearness = Float32Array.from(order, (_, i) => x * centres[3 * i] + y * centres[3 * i + 1] + z * centres[3 * i + 2]);
  order.sort((a, b) => nearness[a] - nearness[b] || b - a);
  gl.bindBuffer(gl.ARRAY_BUFFER, orderBuffer);
  gl.bufferSubData(gl.ARRAY_BUFFER, 0, order);
  useView((splatProgram ??= link(SPLAT_VERTEX, SPLAT_FRAGMENT)), view);
  gl.uniform1f(uniform("side"), view.side);
  gl.uniform1i(uniform("harmonics"), harmonics);
  gl.uniform1fv(uniform("basis"), harmonicBasis(-x, -y, -z));
  gl.uniform1i(uniform("outlines"), view.mode === "wire");
  Object.entries(tables).forEach(([name, texture], unit) => {
    gl.activeTexture(gl.TEXTURE0 + unit);
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.uniform1i(uniform(name), unit);
  });
  gl.activeTexture(gl.TEXTURE0);
  [gl.DEPTH_TEST, gl.CULL_FACE].forEach((feature) => gl.disable(feature));
  gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
  gl.bindVertexArray(arrays);
  gl.drawArraysInstanced(gl.TRIANGLE_STRIP, 0, 4, order.length);
}
