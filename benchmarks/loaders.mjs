// Runs in the page that loaders.py opens. Each export loads a file in one engine, and tells what the engine then holds.
import { MeshoptDecoder } from "meshoptimizer";

// A weighted sum for each axis over the triangles' corners, so that a wrong value or a wrong order changes it.
function checksum(indices, read) {
  const sums = [0, 0, 0];
  indices.forEach((vertex, corner) => {
    for (const axis of [0, 1, 2]) sums[axis] += Math.abs(read(vertex, axis)) * (1 + (corner % 7));
  });
  return sums;
}

// `position` and each target's `offset` give a number for a vertex and an axis.
const primitive = (indices, position, targets) => ({
  targets: targets.map(({ name }) => name),
  sums: [position, ...targets.map(({ offset }) => offset)].map((read) => checksum(indices, read)),
});

const names = (things) => things.map(({ name }) => name);
const canvas = () => document.body.appendChild(document.createElement("canvas"));

async function inThree(url, plugin) {
  const THREE = await import("three");
  const { GLTFLoader } = await import("three/addons/loaders/GLTFLoader.js");
  const loader = new GLTFLoader().setMeshoptDecoder(MeshoptDecoder);
  const gltf = await (plugin ? loader.register(plugin) : loader).loadAsync(url);
  const renderer = new THREE.WebGLRenderer({ canvas: canvas() });
  gltf.scene.traverse((node) => (node.frustumCulled = false));
  renderer.render(gltf.scene, new THREE.PerspectiveCamera());

  const found = { primitives: [], nodes: [], materials: [], clips: names(gltf.animations), textures: [] };
  const reader = (attribute) => (vertex, axis) => attribute.getComponent(vertex, axis);
  gltf.scene.traverse(({ isMesh, geometry, material, morphTargetDictionary, userData }) => {
    found.nodes.push(userData.name);
    if (!isMesh) return;
    const targets = Object.entries(morphTargetDictionary ?? {})
      .sort((a, b) => a[1] - b[1])
      .map(([name, number]) => ({ name, offset: reader(geometry.morphAttributes.position[number]) }));
    found.primitives.push(primitive(geometry.index.array, reader(geometry.attributes.position), targets));
    for (const { name, map } of [material].flat()) {
      found.materials.push(name);
      if (map) found.textures.push([map.image.width, map.image.height]);
    }
  });
  return { found, gltf };
}

export const three = async (url) => (await inThree(url)).found;

export async function threeVrm(url) {
  const { VRMLoaderPlugin } = await import("@pixiv/three-vrm");
  const { found, gltf } = await inThree(url, (parser) => new VRMLoaderPlugin(parser));
  const { humanoid, expressionManager } = gltf.userData.vrm;
  const bones = Object.entries(humanoid.humanBones).map(([bone, { node }]) => `${bone}: ${node.name}`);
  const expressions = (expressionManager?.expressions ?? []).map(({ name, binds }) => `${name}: ${binds.length}`);
  return { ...found, vrm: { bones, expressions } };
}

export async function babylon(url) {
  const BABYLON = await import("@babylonjs/core/index.js");
  await import("@babylonjs/loaders/glTF/2.0/index.js");
  // Left alone, Babylon would fetch the same decoder from its own site.
  await MeshoptDecoder.ready;
  BABYLON.MeshoptCompression._Default = {
    decodeGltfBufferAsync: (source, count, stride, mode, filter) =>
      MeshoptDecoder.decodeGltfBufferAsync(count, stride, source, mode, filter),
  };
  const scene = new BABYLON.Scene(new BABYLON.Engine(canvas()));
  await BABYLON.AppendSceneAsync(url, scene, { pluginExtension: ".glb" });
  scene.createDefaultCamera();
  scene.render();

  const meshes = scene.meshes.filter((mesh) => mesh.getTotalVertices());
  const primitives = meshes.map((mesh) => {
    const [positions, manager] = [mesh.getVerticesData("position"), mesh.morphTargetManager];
    const targets = Array.from({ length: manager?.numTargets ?? 0 }, (_, number) => {
      const target = manager.getTarget(number);
      const moved = target.getPositions() ?? positions;
      return { name: target.name, offset: (vertex, axis) => moved[3 * vertex + axis] - positions[3 * vertex + axis] };
    });
    return primitive(mesh.getIndices(), (vertex, axis) => positions[3 * vertex + axis], targets);
  });
  const sizes = scene.materials.filter((own) => own.albedoTexture).map((own) => own.albedoTexture.getSize());
  return {
    primitives,
    nodes: names(scene.getNodes()),
    materials: names(scene.materials),
    clips: names(scene.animationGroups),
    textures: sizes.map(({ width, height }) => [width, height]),
  };
}

export async function playCanvas(url) {
  const pc = await import("playcanvas");
  pc.meshoptInitialize({ decoder: MeshoptDecoder });
  const app = new pc.Application(canvas());
  const asset = new pc.Asset("packed", "container", { url, filename: "packed.glb" }, null, { morphPreserveData: true });
  await new Promise((resolve, reject) => {
    asset.once("load", resolve).once("error", (error) => reject(new Error(error)));
    app.assets.add(asset);
    app.assets.load(asset);
  });
  const { renders, materials, animations, data } = asset.resource;
  const camera = new pc.Entity();
  camera.addComponent("camera", { frustumCulling: false });
  app.root.addChild(camera);
  app.root.addChild(asset.resource.instantiateRenderEntity());
  app.start();
  await new Promise((resolve) => app.once("frameend", resolve));

  const primitives = renders.flatMap(({ resource }) => resource.meshes).map((mesh) => {
    const [positions, indices] = [[], []];
    mesh.getPositions(positions);
    mesh.getIndices(indices);
    const targets = (mesh.morph?.targets ?? []).map(({ name, deltaPositions }) => ({
      name,
      offset: (vertex, axis) => deltaPositions[3 * vertex + axis],
    }));
    return primitive(indices, (vertex, axis) => positions[3 * vertex + axis], targets);
  });
  const maps = materials.map(({ resource }) => resource.diffuseMap ?? resource.emissiveMap).filter(Boolean);
  return {
    primitives,
    nodes: names(data.nodes),
    materials: names(materials.map(({ resource }) => resource)),
    clips: names(animations.map(({ resource }) => resource)),
    textures: maps.map(({ width, height }) => [width, height]),
  };
}
