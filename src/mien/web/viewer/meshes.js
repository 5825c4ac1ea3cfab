// Lit and textured meshes, as render/scene.py shades them.
"use strict";

const MESH_VERTEX = `#version 300 es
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
  // Lines are moved slightly towards the viewer. With polygon offset, software renderers hide most of them.
  gl_Position = vec4((turn * (position - centre) + vec3(0, 0, lines ? 0.006 * extent.x : 0.0)) / extent, 1.0);
  vNormal = turn * normal; vUv = uv; vColour = colour; vHeat = heat;
}`;

const MESH_FRAGMENT = `#version 300 es
precision highp float;
in vec3 vNormal, vHeat;
in vec2 vUv;
in vec4 vColour;
uniform sampler2D image;
uniform vec4 factor, lamps[2];
uniform float cutoff, ambient, gloss;
uniform bool lines, saliency;
out vec4 pixel;
vec3 toLinear(vec3 c) { return mix(c / 12.92, pow(abs(c + 0.055) / 1.055, vec3(2.4)), step(0.04045, c)); }
vec3 toSrgb(vec3 c) { return mix(c * 12.92, 1.055 * pow(c, vec3(1.0 / 2.4)) - 0.055, step(0.0031308, c)); }
void main() {
  vec4 base = texture(image, vUv) * factor * vec4(toLinear(vColour.rgb), vColour.a);
  if (base.a < cutoff) discard;
  if (saliency) base.rgb = toLinear(vHeat);
  vec3 n = normalize(gl_FrontFacing ? vNormal : -vNormal), lit = base.rgb * ambient;
  for (int i = 0; i < 2; i++) {
    vec3 towards = normalize(lamps[i].xyz);
    float peak = pow(max(dot(n, normalize(towards + vec3(0, 0, 1))), 0.0), 32.0);
    lit += lamps[i].w * max(dot(n, towards), 0.0) * (base.rgb + gloss * peak);
  }
  pixel = lines ? vec4(0.05, 0.05, 0.08, 0.55) : vec4(toSrgb(max(lit, 0.0)), 1.0);
}`;

let meshProgram;

function uploadTexture(image) {
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.SRGB8_ALPHA8, gl.RGBA, gl.UNSIGNED_BYTE, image);
  gl.generateMipmap(gl.TEXTURE_2D);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
  return texture;
}

// `textures` come from uploadTexture, in the order that the mesh's pieces number them.
function uploadMesh(mesh, textures, light) {
  const arrays = gl.createVertexArray();
  gl.bindVertexArray(arrays);
  const layout = [[mesh.positions, 3, gl.FLOAT], [mesh.normals, 3, gl.SHORT], [mesh.uv, 2, gl.FLOAT],
                  [mesh.colours, 4, gl.UNSIGNED_BYTE], [mesh.heat, 3, gl.UNSIGNED_BYTE]];
  const buffers = layout.filter(([values]) => values).map(([values, size, type], location) => {
    const made = buffer(gl.ARRAY_BUFFER, bytes(values));
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, type, true, 0, 0);
    return made;
  });
  const corners = new Uint32Array(bytes(mesh.triangles).buffer);
  const ends = new Uint32Array(2 * corners.length);
  corners.forEach((vertex, i) => {
    ends[2 * i] = vertex;
    ends[2 * i + 1] = corners[i % 3 === 2 ? i - 2 : i + 1];
  });
  const [triangles, edges] = [corners, ends].map((indices) => buffer(gl.ELEMENT_ARRAY_BUFFER, indices));
  return {
    draw: (view) => drawMesh({ pieces: mesh.pieces, arrays, triangles, edges, textures, light }, view),
    free: () => release(arrays, [...buffers, triangles, edges]),
  };
}

function drawMesh({ pieces, arrays, triangles, edges, textures, light }, view) {
  useView((meshProgram ??= link(MESH_VERTEX, MESH_FRAGMENT)), view);
  gl.uniform4fv(uniform("lamps"), light.lamps.flat());
  gl.uniform1f(uniform("ambient"), light.ambient);
  gl.uniform1f(uniform("gloss"), light.gloss);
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
