// Prints the vertices and clips that three.js reads from a GLB, with one morph target fully on.
import { readFileSync } from "node:fs";
import { Vector3 } from "three";
import { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const [file, target] = process.argv.slice(2);
const withoutImages = () => ({ name: "without images", loadTexture: async () => null });
const loader = new GLTFLoader().setMeshoptDecoder(MeshoptDecoder).register(withoutImages);
const { scene, animations } = await loader.parseAsync(new Uint8Array(readFileSync(file)).buffer, "");
const positions = [];
scene.updateMatrixWorld(true);
scene.traverse((mesh) => {
  if (!mesh.isMesh) return;
  if (target in (mesh.morphTargetDictionary ?? {})) mesh.morphTargetInfluences[mesh.morphTargetDictionary[target]] = 1;
  for (let v = 0; v < mesh.geometry.attributes.position.count; v++) {
    positions.push(...mesh.getVertexPosition(v, new Vector3()).applyMatrix4(mesh.matrixWorld));
  }
});
const tracks = (clip) => clip.tracks.map(({ name, values }) => ({ name, values: [...values] }));
console.log(JSON.stringify({ positions, clips: Object.fromEntries(animations.map((clip) => [clip.name, tracks(clip)])) }));
