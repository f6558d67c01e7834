// Usage: node use_package.mjs MODEL.sbit FRAME.rgba WIDTH HEIGHT, once TypeScript has checked and compiled it.

import {Predictor, SamebitError, Session, type Tensor, digest, engine} from "samebit";

declare const process: {argv: string[]; getBuiltinModule(name: string): {readFileSync(path: string): Uint8Array}};
const {readFileSync} = process.getBuiltinModule("fs");
const [file, data] = process.argv.slice(2, 4).map((path) => readFileSync(path));
const [width, height] = process.argv.slice(4).map(Number);

async function refusal(action: () => unknown): Promise<string> {
  try {
    await action();
  } catch (error) {
    if (error instanceof SamebitError) return `${error.code}: ${error.message}`;
    throw error;
  }
  return "nothing was refused";
}

const predictor = await Predictor.open(file, {maxInstances: 5});
const found = predictor.predict({width, height, data});
const session = await Session.open(file, {threads: 1});
const zeros = (...shape: number[]): Tensor => ({
  type: "float32",
  shape,
  data: new Float32Array(shape.reduce((a, b) => a * b)),
});
const closed = await Session.open(file);
closed.close();

const refusals = {
  damaged: await refusal(() => Session.open(file.slice(0, 1000))),
  notBytes: await refusal(() => Session.open("model.sbit" as never)),
  option: await refusal(() => Session.open(file, {thread: 2} as never)),
  label: await refusal(() => Predictor.open(file, {labels: ["horse"]})),
  missing: await refusal(() => session.run({})),
  unknown: await refusal(() => session.run({picture: zeros(1)})),
  shape: await refusal(() => session.run({image: zeros(1, 2, 32, 32)})),
  short: await refusal(() => session.run({image: {...zeros(1, 3, 32, 32), shape: [1, 3, 32, 64]}})),
  // @ts-expect-error The array must be that of the type.
  array: await refusal(() => session.run({image: {type: "float32", shape: [1], data: new Uint8Array(1)}})),
  huge: await refusal(() => session.run({image: zeros(0, 3, 65536, 65536)})),
  frame: await refusal(() => predictor.predict({width: width + 1, height, data})),
  closed: await refusal(() => closed.run({image: zeros(1, 3, 32, 32)})),
};
const afterwards = await digest(session.run({image: zeros(1, 3, 32, 32)}));
const instances = found.instances.map(({label, id, keypoints, mask}) => [label, id, keypoints.length, !!mask]);
console.log(JSON.stringify({...(await engine()), digest: found.digest, instances, refusals, afterwards}));
