// Loads {{ name }} with its levels of detail, and shows the level that suits its size on screen.
//
//   const character = await load();
//   scene.add(character.scene);
//   character.update(camera, renderer);  // in every frame, before rendering
import { MathUtils, Vector2, Vector3 } from "three";
import { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const CENTRE = new Vector3(...{{ centre }});
const LONGEST_SIDE = {{ side }};
// Each level may be shown while the longest side spans fewer pixels than this.
const SCREEN_HEIGHTS = [Infinity, ...{{ heights }}];

// Returns GLTFLoader's result, with `show(level)` and `update(camera, renderer)`.
export async function load(url = new URL({{ file }}, import.meta.url).href, loader = new GLTFLoader()) {
  const gltf = await loader.setMeshoptDecoder(MeshoptDecoder).loadAsync(url);
  const meshes = [];
  gltf.scene.traverse((object) => object.isMesh && "lod" in object.userData && meshes.push(object));

  // Layers are used since `visible` would also hide a mesh's children, such as bones.
  function show(level) {
    for (const mesh of meshes) mesh.layers[mesh.userData.lod === level ? "enable" : "disable"](0);
    return level;
  }

  function update(camera, renderer) {
    const distance = gltf.scene.localToWorld(CENTRE.clone()).distanceTo(camera.getWorldPosition(new Vector3()));
    const inView = camera.isOrthographicCamera
      ? (camera.top - camera.bottom) / camera.zoom
      : 2 * distance * Math.tan(MathUtils.degToRad(camera.getEffectiveFOV() / 2));
    const side = LONGEST_SIDE * gltf.scene.matrixWorld.getMaxScaleOnAxis();
    const pixels = (side / inView) * renderer.getDrawingBufferSize(new Vector2()).y;
    return show(Math.max(SCREEN_HEIGHTS.findLastIndex((height) => pixels < height), 0));
  }

  show(0);
  return { ...gltf, show, update };
}
