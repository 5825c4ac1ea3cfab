// Loads a trial's pictures, videos or models. Each becomes an object with an `element`, a `free` function, and a `draw`
// function if it is a model.
"use strict";

async function loadPicture(blob) {
  const element = Object.assign(new Image(), { src: URL.createObjectURL(blob), alt: "", draggable: false });
  await element.decode();
  return { element, free: () => URL.revokeObjectURL(element.src) };
}

async function loadVideo(blob) {
  const element = document.createElement("video");
  Object.assign(element, { muted: true, playsInline: true, preload: "auto", src: URL.createObjectURL(blob) });
  await new Promise((resolve, reject) => {
    element.onloadeddata = resolve;
    element.onerror = () => reject(new Error("This browser cannot play one of the study's videos."));
  });
  const free = () => {
    URL.revokeObjectURL(element.src);
    element.removeAttribute("src");
    element.load();
  };
  return { element, free };
}

// study/server/models.py describes the layout.
async function unpack(blob, reference) {
  const length = (data) => new DataView(data).getUint32(0, true);
  const packed = blob.slice(4, 4 + length(await blob.slice(0, 4).arrayBuffer()));
  const data = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  let at = 4;
  const take = (count) => new Uint8Array(data.slice(at, (at += count)));
  const model = JSON.parse(new TextDecoder().decode(take(length(data))));
  for (const [name, count] of Object.entries(model.arrays)) model[name] = take(count);
  model.images = model.textures.map(([width, height], number) => {
    const { buffer: pixels } = take(4 * width * height), theirs = reference?.images[number];
    if (theirs?.width === width && theirs.height === height) {
      const [a, b] = [new Uint32Array(pixels), new Uint32Array(theirs.data.buffer)];
      for (let i = 0; i < a.length; i++) a[i] ^= b[i];
    }
    return new ImageData(new Uint8ClampedArray(pixels), width, height);
  });
  return model;
}

async function loadModel(blob, trial, reference) {
  if (!gl) throw new Error("This study needs WebGL2, which this browser lacks.");
  const model = await unpack(blob, reference?.model), textures = model.images.map(uploadTexture);
  const uploaded = model.pieces ? uploadMesh(model, textures, trial.light) : uploadSplats(model);
  const element = document.createElement("canvas");
  const free = () => {
    uploaded.free();
    textures.forEach((texture) => gl.deleteTexture(texture));
  };
  return { element, model, free, draw: (yaw) => paint(element, uploaded, viewOf(element, trial.framing, yaw)) };
}

const LOADERS = { picture: loadPicture, video: loadVideo, model: loadModel };
const loaded = new Map();  // promises of stimuli, by URL

// The reference's URL, or null if there is none, followed by the URL of each slot.
const urlsOf = ({ common, ticket, slots }) => [
  common === null ? null : `common/${common}`, ...Array.from({ length: slots }, (_, slot) => `media/${ticket}/${slot}`),
];

function loadTrial(trial) {
  const load = (url, reference) => {
    const start = async () => LOADERS[trial.kind](await request(url, { read: "blob" }), trial, await reference);
    if (!loaded.has(url)) loaded.set(url, start());
    return loaded.get(url);
  };
  const [common, ...slots] = urlsOf(trial), reference = common && load(common);
  return Promise.all([reference, ...slots.map((url) => load(url, reference))]);
}

function keepOnly(trials) {
  const needed = new Set(trials.flatMap(urlsOf));
  for (const [url, stimulus] of loaded) {
    if (needed.has(url)) continue;
    loaded.delete(url);
    stimulus.then(({ free }) => free(), () => {});
  }
}
