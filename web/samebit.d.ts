/** Runs `.sbit` files in a browser or in Node, with the output bits of every other device. */

/** The array that holds each type. float16 is held as its bits, and bool as 0 or 1. */
export interface Arrays {
  float32: Float32Array;
  float16: Uint16Array;
  float64: Float64Array;
  bool: Uint8Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
}
export type DataType = keyof Arrays;

/** Dense and row-major, in the ONNX model's layout. */
export type Tensor = {[T in DataType]: {type: T; shape: number[]; data: Arrays[T]}}[DataType];

export interface TensorInfo {
  name: string;
  type: DataType;
  /** A dynamic extent is null, and so is a shape whose rank is not known. */
  shape: (number | null)[] | null;
}

/** The contents of a `.sbit` file. They are copied. */
export type ModelFile = ArrayBuffer | ArrayBufferView;

export class SamebitError extends Error {
  code: "invalid-argument" | "invalid-model" | "unsupported" | "out-of-memory" | "internal" | "limit";
}

export interface Engine {
  version: string;
  /** Whether the engine has a fused multiply-add. If not, samebit emulates it, slowly but with the same bits. */
  fused: boolean;
  /** How many a run uses by default. It is 1 on a page that is not cross-origin isolated. */
  threads: number;
}

/** Loads the WebAssembly module, unless that has been done, and describes it. */
export function engine(): Promise<Engine>;

/** For a run's outputs, the digest that `samebit run` prints. */
export function digest(tensors: Tensor[]): Promise<string>;

export interface SessionOptions {
  /** It changes no bit. New threads start only after your code has returned to the event loop. */
  threads?: number;
}

/** Runs a model on tensors. */
export class Session {
  private constructor();
  static open(file: ModelFile, options?: SessionOptions): Promise<Session>;

  readonly inputs: TensorInfo[];
  readonly outputs: TensorInfo[];
  readonly threads: number;

  /** Takes the inputs by name, and returns new arrays in the order of `outputs`. */
  run(inputs: Record<string, Tensor>): (Tensor & {name: string})[];
  /** Frees the memory, which the garbage collector cannot. */
  close(): void;
}

export interface PredictorOptions extends SessionOptions {
  /** The model then runs on each person that this one finds. The next four options are then the detector's. */
  detector?: ModelFile;
  /** These two replace the task's thresholds. */
  minScore?: number;
  maxOverlap?: number;
  /** By default 300. */
  maxInstances?: number;
  /** The classes to keep, by name. */
  labels?: string[];
  /** Gives each instance an `id`. */
  track?: boolean;
  /** Tracks, and steadies boxes and keypoints. */
  smooth?: boolean;
}

/** Rows of RGBA pixels, as in an ImageData. */
export interface Frame {
  width: number;
  height: number;
  data: Uint8ClampedArray | Uint8Array;
}

/** One person or object, in the frame's pixels. */
export interface Instance {
  box: {x0: number; y0: number; x1: number; y1: number};
  score: number;
  classId: number;
  label: string;
  /** From 1 on, and the same from frame to frame. It is 0 without tracking. */
  id: number;
  keypoints: {x: number; y: number; score: number}[];
  /** Rows of levels for a region of the frame. From 128 up, a pixel belongs to the instance. */
  mask: {x: number; y: number; width: number; height: number; data: Uint8Array} | null;
}

export interface Skeleton {
  names: string[];
  limbs: [number, number][];
  /** A keypoint with a lower score counts as not seen. */
  minScore: number;
}

/** Goes from a frame to the people in it, for a model that has a task. */
export class Predictor {
  private constructor();
  static open(file: ModelFile, options?: PredictorOptions): Promise<Predictor>;

  readonly skeleton: Skeleton;
  readonly threads: number;

  /** `seconds` is the frame's time, for tracking. `digest` is the one that `samebit run --results` writes. */
  predict(frame: Frame, seconds?: number): {instances: Instance[]; digest: string};
  /** Starts a new sequence: the model's state and the tracks are forgotten. */
  reset(): void;
  /** Frees the memory, which the garbage collector cannot. */
  close(): void;
}
