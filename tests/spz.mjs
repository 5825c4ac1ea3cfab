// Niantic's SPZ library, with splats as JSON along glTF's axes (LUF).
// Usage: node spz.mjs read FILE, or node spz.mjs write JSON FILE VERSION [STORED_AXES]
import { readFileSync, writeFileSync } from "node:fs";
import createSpz from "@adobe/spz";

const FIELDS = ["positions", "scales", "rotations", "alphas", "colors", "sh"];
const spz = await createSpz({ print() {} });
const [verb, input, output, version, stored] = process.argv.slice(2);
if (verb === "read") {
  const cloud = spz.loadSpzFromBuffer(readFileSync(input), { to: spz.CoordinateSystem.LUF });
  console.log(JSON.stringify(Object.fromEntries(FIELDS.map((name) => [name, [...cloud[name]]]))));
} else {
  const given = JSON.parse(readFileSync(input));
  const cloud = { ...given, antialiased: false, extensions: [] };
  for (const name of FIELDS) cloud[name] = new Float32Array(given[name]);
  if (stored) {
    cloud.extensions.push(Object.assign(new spz.SpzExtensionCoordinateSystemAdobe(), { coordinateSystem: spz.CoordinateSystem[stored] }));
  }
  const options = { version: Number(version), from: spz.CoordinateSystem.LUF, sh1Bits: 8, shRestBits: 8 };
  writeFileSync(output, spz.saveSpzToBuffer(cloud, options));
}
