// Usage: node run_models.mjs PACKAGE_FOLDER JOB.json
//
// Runs each of the job's models on its inputs, and prints each one's digest and times as JSON.

import {readFileSync} from "node:fs";
import {setTimeout} from "node:timers/promises";
import {pathToFileURL} from "node:url";

const {Session, digest, engine} = await import(pathToFileURL(`${process.argv[2]}/samebit.js`));
const {models, threads, seconds} = JSON.parse(readFileSync(process.argv[3], "utf8"));
const ARRAYS = {float32: Float32Array, int8: Int8Array, uint8: Uint8Array};

const results = [];
for (const {file, inputs} of models) {
  const session = await Session.open(readFileSync(file), {threads});
  const feed = {};
  inputs.forEach(({type, shape, path}, index) => {
    feed[session.inputs[index].name] = {type, shape, data: new ARRAYS[type](new Uint8Array(readFileSync(path)).buffer)};
  });
  const digests = new Set();
  const times = [];
  for (const end = performance.now() + 1000 * seconds; times.length < 3 || performance.now() < end; ) {
    const start = performance.now();
    const outputs = session.run(feed);
    times.push(performance.now() - start);
    if (times.length <= 3) digests.add(await digest(outputs));
    if (threads > 1 && times.length === 1) await setTimeout(results.length === 0 ? 500 : 0); // For them to start.
  }
  session.close();
  results.push({digests: [...digests], times});
}
console.log(JSON.stringify({engine: await engine(), results}));
