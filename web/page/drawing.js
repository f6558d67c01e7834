// Draws instances over a picture.

const COLOURS = [[0, 158, 230], [240, 120, 0], [0, 190, 120], [220, 60, 160], [240, 200, 0], [130, 100, 240]];
const MASK_OPACITY = 0.45;

function drawMask(context, {x, y, width, height, data}, [red, green, blue]) {
  const tint = new ImageData(width, height);
  for (let i = 0, at = 0; i < data.length; ++i) {
    tint.data[at++] = red;
    tint.data[at++] = green;
    tint.data[at++] = blue;
    tint.data[at++] = data[i] >= 128 ? 255 * MASK_OPACITY : 0;
  }
  const layer = new OffscreenCanvas(width, height);
  layer.getContext("2d").putImageData(tint, 0, 0);
  context.drawImage(layer, x, y);
}

function drawSkeleton(context, keypoints, {limbs, minScore}) {
  const isSeen = (point) => point !== undefined && point.score >= minScore;
  context.beginPath();
  for (const [from, to] of limbs.map((limb) => limb.map((index) => keypoints[index]))) {
    if (!isSeen(from) || !isSeen(to)) continue;
    context.moveTo(from.x, from.y);
    context.lineTo(to.x, to.y);
  }
  context.stroke();
  for (const {x, y} of keypoints.filter(isSeen)) {
    context.beginPath();
    context.arc(x, y, 1.5 * context.lineWidth, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
  }
}

export function draw(canvas, frame, instances, skeleton) {
  Object.assign(canvas, {width: frame.width, height: frame.height, hidden: false});
  const context = canvas.getContext("2d");
  context.putImageData(frame, 0, 0);
  context.lineWidth = Math.max(frame.width, frame.height) / 250;
  context.fillStyle = "white";
  instances.forEach(({box, id, keypoints, mask}, index) => {
    const colour = COLOURS[(id || index) % COLOURS.length];
    context.strokeStyle = `rgb(${colour})`;
    if (mask) drawMask(context, mask, colour);
    context.strokeRect(box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0);
    drawSkeleton(context, keypoints, skeleton);
  });
}
