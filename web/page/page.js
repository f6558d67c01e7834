import {Predictor, engine} from "../package/samebit.js";
import {draw} from "./drawing.js";

const element = (id) => document.getElementById(id);
const video = Object.assign(document.createElement("video"), {muted: true, playsInline: true});
let predictor = null;
let photo = null;

function say(text, isError = false) {
  element("message").textContent = text;
  element("message").classList.toggle("error", isError);
}

/** An event's handler, which shows any error. */
function showingErrors(action) {
  return async (event) => {
    try {
      await action(event);
    } catch (error) {
      say(error.message, true);
    }
  };
}

const scratch = new OffscreenCanvas(1, 1);

function pixelsOf(source, width, height) {
  Object.assign(scratch, {width, height});
  const context = scratch.getContext("2d", {willReadFrequently: true});
  context.drawImage(source, 0, 0);
  return context.getImageData(0, 0, width, height);
}

/** Returns the milliseconds that the prediction took. */
function predict(frame, seconds) {
  const start = performance.now();
  const {instances, digest} = predictor.predict(frame, seconds);
  const milliseconds = performance.now() - start;
  draw(element("picture"), frame, instances, predictor.skeleton);
  element("found").textContent = `${instances.length} ${instances.length === 1 ? "instance" : "instances"}`;
  element("digest").textContent = digest;
  return milliseconds;
}

function showSpeed(rate, milliseconds) {
  element("speed").textContent = `${rate.toFixed(1)} frames a second, ${milliseconds.toFixed(1)} ms in samebit`;
}

async function showPhoto() {
  if (video.srcObject) return;
  for (const id of ["found", "speed", "digest"]) element(id).textContent = "–";
  if (photo) draw(element("picture"), photo, [], null);
  if (!predictor || !photo) return say(predictor ? "Now choose a photograph, or the camera." : "Now choose a model.");
  // The first runs also make a plan, start the threads, and let the engine optimise.
  say("Running…");
  let fastest = Infinity;
  for (let runs = 0, end = performance.now() + 1000; runs < 2 || (runs < 20 && performance.now() < end); ++runs) {
    await new Promise((resolve) => setTimeout(resolve));
    if (video.srcObject) return;
    predictor.reset();
    fastest = Math.min(fastest, predict(photo));
  }
  showSpeed(1000 / fastest, fastest);
  say("");
}

async function openModel(file, name) {
  const opened = await Predictor.open(await file.arrayBuffer());
  predictor?.close();
  predictor = opened;
  element("model-name").textContent = name;
  say("");
}

async function openPhoto(file) {
  // The command, too, takes a file's numbers as they are.
  const settings = {colorSpaceConversion: "none", premultiplyAlpha: "none"};
  const bitmap = await createImageBitmap(file, settings).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read.`);
  });
  photo = pixelsOf(bitmap, bitmap.width, bitmap.height);
  stopCamera();
}

function stopCamera() {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
  element("camera").textContent = "Start the camera";
}

async function runCamera() {
  if (!navigator.mediaDevices) throw new Error("A browser offers the camera only to localhost and over HTTPS.");
  const stream = await navigator.mediaDevices.getUserMedia({video: {width: 640, height: 480}});
  stopCamera();
  video.srcObject = stream;
  element("camera").textContent = "Stop the camera";
  say(predictor ? "" : "Now choose a model.");
  predictor?.reset();
  try {
    await video.play();
    for (let since = performance.now(), frames = 0, busy = 0; ; ) {
      const now = await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
      if (video.srcObject !== stream) return;
      const frame = pixelsOf(video, video.videoWidth, video.videoHeight);
      if (predictor) busy += predict(frame, now / 1000);
      else draw(element("picture"), frame, [], null);
      ++frames;
      if (now - since < 1000) continue;
      if (predictor) showSpeed((1000 * frames) / (now - since), busy / frames);
      [since, frames, busy] = [now, 0, 0];
    }
  } finally {
    if (video.srcObject === stream) stopCamera();
  }
}

async function fetched(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${path} is missing from the server.`);
  return response.blob();
}

function onFile(id, open) {
  element(id).onchange = showingErrors(async ({target}) => {
    const [file] = target.files;
    target.value = ""; // So that the same file can be chosen again.
    if (!file) return;
    await open(file, file.name);
    await showPhoto();
  });
}

onFile("model", openModel);
onFile("photo", openPhoto);
element("camera").onclick = showingErrors(() => (video.srcObject ? stopCamera() : runCamera()));
element("example").onclick = showingErrors(async () => {
  await openModel(await fetched("example.sbit"), "the example, which finds a drawn figure");
  await openPhoto(await fetched("example.png"));
  await showPhoto();
});

await showingErrors(async () => {
  const {version, fused, threads} = await engine();
  const arithmetic = `${fused ? "fused" : "emulated"} multiply-add`;
  element("engine").textContent = `samebit ${version}, ${arithmetic}, ${threads} ${threads > 1 ? "threads" : "thread"}`;
})();
