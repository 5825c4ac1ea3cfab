// Prints what three.js reads from an FBX: its names, and its vertices in metres in each of some poses.
// A pose may have a `shape` that is fully on, and a `clip` with a `time`.
import { readFileSync } from "node:fs";
import { AnimationMixer, LoadingManager, LoopOnce, Texture, Vector3 } from "three";
import { FBXLoader } from "three/addons/loaders/FBXLoader.js";

const [file, poses] = process.argv.slice(2);
const withoutImages = new LoadingManager().addHandler(/./, { setPath() {}, load: () => new Texture() });
const scene = new FBXLoader(withoutImages).parse(new Uint8Array(readFileSync(file)).buffer, "");
const meshes = scene.getObjectsByProperty("isMesh", true);

function posed({ shape, clip, time }) {
  const mixer = new AnimationMixer(scene);
  for (const { morphTargetDictionary: numbers, morphTargetInfluences: weights } of meshes) {
    for (const [name, number] of Object.entries(numbers ?? {})) weights[number] = Number(name === shape);
  }
  if (clip) {
    const action = mixer.clipAction(scene.animations.find(({ name }) => name === clip));
    action.setLoop(LoopOnce).play().clampWhenFinished = true;
    mixer.setTime(time);
  }
  scene.updateMatrixWorld(true);
  const positions = meshes.flatMap((mesh) =>
    Array.from({ length: mesh.geometry.attributes.position.count }, (_, vertex) =>
      mesh.getVertexPosition(vertex, new Vector3()).applyMatrix4(mesh.matrixWorld).divideScalar(100).toArray(),
    ),
  );
  mixer.stopAllAction();
  return positions;
}

const names = (things) => things.map(({ name, userData }) => userData?.originalName ?? name);
const found = {
  meshes: names(meshes),
  shapes: meshes.flatMap((mesh) => Object.keys(mesh.morphTargetDictionary ?? {})),
  joints: names(scene.getObjectsByProperty("isBone", true)),
  clips: names(scene.animations),
  positions: JSON.parse(poses).map(posed),
};
console.log(JSON.stringify(found));
