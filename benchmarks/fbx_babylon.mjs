// Prints, for each mesh of an FBX to which Babylon gives levels, their names, distances and triangles.
import { readFileSync } from "node:fs";
import { Logger, NullEngine, Scene } from "@babylonjs/core/index.js";
import { FBXFileLoader } from "@babylonjs/loaders/FBX/index.js";

Logger.LogLevels = Logger.NoneLogLevel;
const scene = new Scene(new NullEngine());
await new FBXFileLoader().importMeshAsync(null, scene, new Uint8Array(readFileSync(process.argv[2])).buffer, "");
const level = (mesh, distance) => ({ name: mesh?.name, distance, triangles: (mesh?.getTotalIndices() ?? 0) / 3 });
const levels = (base) => [
  level(base, 0),
  ...base.getLODLevels().map((own) => level(own.mesh, own.distanceOrScreenCoverage)).reverse(),
];
console.log(JSON.stringify(scene.meshes.filter((mesh) => mesh.hasLODLevels).map(levels)));
scene.getEngine().dispose();
