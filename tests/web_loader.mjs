// Loads a character by the module that `--for web` wrote, and prints what is drawn at each distance.
import { readFileSync, writeFileSync } from "node:fs";
import { AnimationMixer, PerspectiveCamera, Vector3 } from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const [script, ...distances] = process.argv.slice(2);
const resolved = readFileSync(script, "utf8").replace(/from "(three[^"]*)"/g, (_, name) => `from "${import.meta.resolve(name)}"`);
writeFileSync(`${script}.mjs`, resolved);
const loader = new GLTFLoader().register(() => ({ name: "without images", loadTexture: async () => null }));
loader.loadAsync = (url) => loader.parseAsync(new Uint8Array(readFileSync(new URL(url))).buffer, "");
const character = await (await import(`${script}.mjs`)).load(undefined, loader);

const mixer = new AnimationMixer(character.scene);
mixer.clipAction(character.animations[0]).play();
mixer.update(0.999);
const camera = new PerspectiveCamera(60), renderer = { getDrawingBufferSize: (size) => size.set(1920, 1080) };
const views = distances.map(Number).map((distance) => {
  camera.position.set(0, -0.7, distance);
  character.scene.updateMatrixWorld(true);
  const view = { level: character.update(camera, renderer), triangles: 0, bones: new Set(), jaw: 0, right: -Infinity };
  character.scene.traverse((mesh) => {
    if (!mesh.isMesh || !mesh.layers.test(camera.layers)) return;
    view.triangles += mesh.geometry.index.count / 3;
    mesh.skeleton.bones.forEach((bone) => view.bones.add(bone.id));
    view.jaw = Math.max(view.jaw, mesh.morphTargetInfluences?.[mesh.morphTargetDictionary.jawOpen] ?? 0);
    for (let v = 0; v < mesh.geometry.attributes.position.count; v++) {
      view.right = Math.max(view.right, mesh.getVertexPosition(v, new Vector3()).x);
    }
  });
  return { ...view, bones: [...view.bones] };
});
console.log(JSON.stringify(views));
