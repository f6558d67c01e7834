// The runtime in WebAssembly. samebit.d.ts documents it.

/** In the order of the numbers that files and digests give the types. */
const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  float64: Float64Array,
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};
const CODES = [
  "invalid-argument", "not-found", "io", "invalid-model", "unsupported", "out-of-memory", "internal", "device",
  "limit", "cancelled",
];

// (func (export "f") (param f32 f32 f32) (result f32)
//   (f32x4.extract_lane 0 (f32x4.relaxed_madd (f32x4.splat 0) (f32x4.splat 1) (f32x4.splat 2))))
const PROBE = Uint8Array.of(
  0, 97, 115, 109, 1, 0, 0, 0, 1, 8, 1, 96, 3, 125, 125, 125, 1, 125, 3, 2, 1, 0, 7, 5, 1, 1, 102, 0, 0,
  10, 22, 1, 20, 0, 32, 0, 253, 19, 32, 1, 253, 19, 32, 2, 253, 19, 253, 133, 2, 253, 31, 0, 11,
);

export class SamebitError extends Error {
  constructor(code, message) {
    super(message);
    this.name = "SamebitError";
    this.code = code;
  }
}

function refuse(message) {
  throw new SamebitError("invalid-argument", message);
}

function checked(result) {
  if (result.failure) throw new SamebitError(CODES[result.failure.code], result.failure.message);
  return result;
}

/** An engine may give the relaxed multiply-add one rounding or two, but must always give it the same. */
async function isFused() {
  if (!WebAssembly.validate(PROBE)) return false;
  const {instance} = await WebAssembly.instantiate(PROBE);
  const factor = 1 + 2 ** -23;
  return instance.exports.f(factor, factor, -1 - 2 ** -22) === 2 ** -46;
}

async function load() {
  const fused = await isFused();
  const {default: instantiate} = await (fused ? import("./fused.js") : import("./emulated.js"));
  const module = await instantiate();
  const canShare = globalThis.crossOriginIsolated ?? true; // Node has no such rule.
  const threads = canShare ? (globalThis.navigator?.hardwareConcurrency ?? 1) : 1;
  return {module, canShare, description: Object.freeze({version: module.version, fused, threads})};
}

let loading;

function loaded() {
  return (loading ??= load());
}

export async function engine() {
  return (await loaded()).description;
}

function bytesOf(source, what) {
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  if (!ArrayBuffer.isView(source)) refuse(`${what} must be an ArrayBuffer or a typed array`);
  return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
}

function exported(tensor, what) {
  const {type, shape, data} = tensor ?? refuse(`${what} is missing`);
  if (!Object.hasOwn(ARRAYS, type)) refuse(`${what}: "${type}" is none of ${Object.keys(ARRAYS).join(", ")}`);
  if (!(data instanceof ARRAYS[type])) refuse(`${what}: data of ${type} must be a ${ARRAYS[type].name}`);
  if (!Array.isArray(shape) || !shape.every((extent) => Number.isSafeInteger(extent) && extent >= 0))
    refuse(`${what}: its shape must be an array of whole numbers`);
  const count = shape.reduce((product, extent) => product * extent, 1);
  if (data.length !== count) refuse(`${what}: the shape [${shape}] needs ${count} elements, given ${data.length}`);
  return {type: Object.keys(ARRAYS).indexOf(type), shape, data: bytesOf(data)};
}

export async function digest(tensors) {
  const all = tensors.map((tensor, index) => exported(tensor, `tensor ${index}`));
  return (await loaded()).module.digest(all);
}

const isCount = (value) => Number.isInteger(value) && value >= 0 && value < 2 ** 31;
const isFlag = (value) => typeof value === "boolean";

/** Each option's default, and the test of a value. */
const SESSION_OPTIONS = {threads: [0, isCount]};
const PREDICTOR_OPTIONS = {
  ...SESSION_OPTIONS,
  detector: [null, () => true],
  minScore: [null, Number.isFinite],
  maxOverlap: [null, Number.isFinite],
  maxInstances: [300, isCount],
  labels: [[], (value) => Array.isArray(value) && value.every((label) => typeof label === "string")],
  track: [false, isFlag],
  smooth: [false, isFlag],
};

/** Opens a model, and gives what `start` makes of its handle, its description and the options in force. */
async function open(file, given, known, start) {
  const options = Object.fromEntries(Object.entries(known).map(([name, [fallback]]) => [name, fallback]));
  for (const [name, value] of Object.entries(given)) {
    if (!Object.hasOwn(known, name)) refuse(`"${name}" is none of the options ${Object.keys(known).join(", ")}`);
    if (value !== undefined && !known[name][1](value)) refuse(`the option ${name} cannot be ${value}`);
    options[name] = value ?? options[name];
  }
  const {module, canShare, description} = await loaded();
  if (options.threads > 1 && !canShare) refuse("threads need a page that is cross-origin isolated");
  options.threads ||= description.threads;
  const handle = new module.Handle();
  try {
    return start(handle, checked(handle.open(bytesOf(file, "the model"))), options);
  } catch (error) {
    handle.delete();
    throw error;
  }
}

const handles = new WeakMap();

function handleOf(owner) {
  return handles.get(owner) ?? refuse("it has been closed, or did not come from open()");
}

class Closable {
  close() {
    handles.get(this)?.delete();
    handles.delete(this);
  }
}

function owning(Kind, handle, fields) {
  const owner = Object.assign(new Kind(), fields);
  handles.set(owner, handle);
  return owner;
}

export class Session extends Closable {
  static open(file, options = {}) {
    return open(file, options, SESSION_OPTIONS, (handle, tensors, {threads}) => {
      checked(handle.startSession(threads));
      return owning(Session, handle, {...tensors, threads});
    });
  }

  run(inputs) {
    const names = this.inputs.map(({name}) => name);
    const unknown = Object.keys(inputs).find((name) => !names.includes(name));
    if (unknown !== undefined) refuse(`"${unknown}" is none of the inputs ${names.join(", ")}`);
    const outputs = checked(handleOf(this).run(names.map((name) => exported(inputs[name], `input "${name}"`))));
    return outputs.map(({type, shape, data}, index) => ({
      name: this.outputs[index].name,
      type,
      shape,
      data: new ARRAYS[type](data.buffer),
    }));
  }
}

export class Predictor extends Closable {
  static open(file, options = {}) {
    return open(file, options, PREDICTOR_OPTIONS, (handle, _, settings) => {
      if (settings.detector) checked(handle.openDetector(bytesOf(settings.detector, "the detector")));
      const skeleton = checked(handle.startPredictor(settings));
      return owning(Predictor, handle, {skeleton, threads: settings.threads});
    });
  }

  predict({width, height, data}, seconds) {
    if (!isCount(width) || !isCount(height)) refuse("a frame needs a whole width and height");
    const pixels = bytesOf(data, "the frame's data");
    if (pixels.length !== 4 * width * height)
      refuse(`${width} by ${height} pixels of RGBA have ${4 * width * height} bytes, given ${pixels.length}`);
    if (seconds !== undefined && !Number.isFinite(seconds)) refuse("a frame's time must be a number of seconds");
    return checked(handleOf(this).predict(width, height, pixels, seconds));
  }

  reset() {
    handleOf(this).reset();
  }
}
