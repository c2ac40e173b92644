// A software rasterizer for the points. It needs no GPU and is fast for many rows.

/** Whether a point is inside each marker of radius one. The order matches the plots. */
const MARKERS = [
  (x, y) => Math.hypot(x, y) < 1,
  (x, y) => Math.max(Math.abs(x), Math.abs(y)) < 0.88,
  (x, y) => y < 0.8 && Math.abs(x) < 0.58 * (y + 1.3),
  (x, y) => Math.abs(x) + Math.abs(y) < 1.25,
  (x, y) => y > -0.8 && Math.abs(x) < 0.58 * (1.3 - y),
];
/** Each marker is rasterized at this many subpixel offsets on each axis, for smooth motion. */
const SUBPIXEL_STEPS = 4;

/** Converts "#rrggbb" to a little-endian pixel value. */
const parseColor = (hex) =>
  [1, 3, 5].reduce(
    (color, start, i) => color | (parseInt(hex.slice(start, start + 2), 16) << (8 * i)), 0,
  );

/**
 * Returns a sprite for each marker and subpixel offset: pairs of pixel offset and alpha (0 to 256).
 */
function createSprites(radius, opacity, size) {
  const extent = Math.ceil(1.3 * radius);
  const createSprite = (isInside, left, top) => {
    const pairs = [];
    for (let row = -extent; row <= extent; row++) {
      for (let column = -extent; column <= extent; column++) {
        let coverage = 0;
        for (let subsample = 0; subsample < 16; subsample++) {
          const x = column + ((subsample & 3) + 0.5) / 4 - left;
          coverage += isInside(x / radius, (row + ((subsample >> 2) + 0.5) / 4 - top) / radius);
        }
        if (coverage > 1) pairs.push(row * size + column, Math.round(16 * coverage * opacity));
      }
    }
    return Int32Array.from(pairs);
  };
  const getSubpixelCenter = (offset) => (offset + 0.5) / SUBPIXEL_STEPS;
  return MARKERS.flatMap((isInside) =>
    Array.from({ length: SUBPIXEL_STEPS ** 2 }, (_, i) =>
      createSprite(
        isInside,
        getSubpixelCenter(i % SUBPIXEL_STEPS),
        getSubpixelCenter(Math.floor(i / SUBPIXEL_STEPS)),
      ),
    ),
  );
}

class Renderer {
  constructor(canvas, rows) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
    this.rows = rows;
    /** The x and y of each row in the last frame, in pixels. */
    this.coordinates = new Float32Array(2 * rows.count);
    /** The rows that were drawn in full in the last frame. Only they respond to the pointer. */
    this.mask = rows.included;
    this.resizeCanvas(600);
  }

  /** `width` is in CSS pixels. With many rows, the device pixel ratio is ignored for speed. */
  resizeCanvas(width) {
    this.pixelRatio = this.rows.count > 30000 ? 1 : Math.min(devicePixelRatio, 2);
    this.size = this.canvas.width = this.canvas.height = Math.round(width * this.pixelRatio);
    this.image = this.context.createImageData(this.size, this.size);
    this.pixels = new Int32Array(this.image.data.buffer);
    this.sizeMarkers(this.drawnCount ?? this.rows.count);
  }

  /** Chooses the size and the opacity of the markers for `count` drawn rows. */
  sizeMarkers(count) {
    const width = this.size / this.pixelRatio;
    this.drawnCount = count;
    this.radius = this.pixelRatio * clamp((0.12 * width) / Math.sqrt(count), 0.7, 4);
    this.sprites = createSprites(this.radius, clamp(60 / count ** 0.42, 0.4, 0.85), this.size);
    this.selectedSprites = createSprites(1.15 * this.radius, 1, this.size);
    this.faintSprites = createSprites(Math.max(0.4 * this.radius, 0.6), 0.6, this.size);
  }

  /**
   * Draws the included rows, with the projected point `offset` at the center. If there is a
   * `computeMask(coordinates)`, the rows that it does not flag are drawn as faint dots.
   * `drawnCount` is the number that it flags, approximately.
   */
  drawView(view, { offset, zoom, computeMask, drawnCount }) {
    if (drawnCount !== this.drawnCount) this.sizeMarkers(drawnCount);
    const { coordinates, size, rows } = this;
    const { included, selected } = rows;
    projectPoints(rows.points, view, coordinates);
    for (let i = 0; i < coordinates.length; i++) coordinates[i] -= offset[i & 1];
    const mask = (this.mask = computeMask ? computeMask(coordinates) : included);
    // A row outside the canvas is drawn at its edge.
    const [halfSize, margin] = [size / 2, Math.ceil(1.5 * this.radius) + 2];
    for (let i = 0; i < coordinates.length; i += 2) {
      coordinates[i] =
        clamp(halfSize + halfSize * zoom * coordinates[i], margin, size - margin - 1);
      coordinates[i + 1] =
        clamp(halfSize - halfSize * zoom * coordinates[i + 1], margin, size - margin - 1);
    }
    this.pixels.fill(0xff000000 | parseColor(rows.theme.background));
    if (mask !== included) {
      this.drawRows((row) => included[row] && !mask[row], this.faintSprites, rows.dimmedColors);
    }
    const colors = rows.selectedCount ? rows.dimmedColors : rows.colors;
    this.drawRows((row) => mask[row] && !selected[row], this.sprites, colors);
    if (rows.selectedCount) {
      this.drawRows((row) => mask[row] && selected[row], this.selectedSprites, rows.colors);
    }
    this.context.putImageData(this.image, 0, 0);
  }

  drawRows(predicate, sprites, colors) {
    const { coordinates, pixels, size } = this;
    const { markers, count } = this.rows;
    for (let row = 0; row < count; row++) {
      if (!predicate(row)) continue;
      const x = (coordinates[2 * row] * SUBPIXEL_STEPS) | 0;
      const y = (coordinates[2 * row + 1] * SUBPIXEL_STEPS) | 0;
      const markerRow = markers[row] * SUBPIXEL_STEPS + (y % SUBPIXEL_STEPS);
      const sprite = sprites[markerRow * SUBPIXEL_STEPS + (x % SUBPIXEL_STEPS)];
      const origin = ((y / SUBPIXEL_STEPS) | 0) * size + ((x / SUBPIXEL_STEPS) | 0);
      // Red and blue are blended in one multiplication, and green in another.
      const redBlue = colors[row] & 0xff00ff;
      const green = colors[row] & 0xff00;
      for (let i = 0; i < sprite.length; i += 2) {
        const index = origin + sprite[i];
        const alpha = sprite[i + 1];
        const background = pixels[index];
        const blendedRedBlue =
          Math.imul(background & 0xff00ff, 256 - alpha) + Math.imul(redBlue, alpha);
        const blendedGreen = Math.imul(background & 0xff00, 256 - alpha) + Math.imul(green, alpha);
        pixels[index] =
          0xff000000 | ((blendedRedBlue >>> 8) & 0xff00ff) | ((blendedGreen >>> 8) & 0xff00);
      }
    }
  }

  /** Returns the position of a pointer event in canvas pixels. */
  locatePointer(event) {
    const box = this.canvas.getBoundingClientRect();
    const factor = this.size / box.width;
    return [(event.clientX - box.left) * factor, (event.clientY - box.top) * factor];
  }

  /** Returns the row at a canvas position, or -1. */
  findNearestRow([x, y]) {
    const { coordinates } = this;
    let [nearestRow, minDistance] = [-1, (this.radius + 8 * this.pixelRatio) ** 2];
    for (let row = 0; row < this.rows.count; row++) {
      const distance = (coordinates[2 * row] - x) ** 2 + (coordinates[2 * row + 1] - y) ** 2;
      if (this.mask[row] && distance < minDistance) [nearestRow, minDistance] = [row, distance];
    }
    return nearestRow;
  }

  /** Returns a predicate for whether a row is inside a polygon, by rasterizing the polygon. */
  createPolygonTest(polygon) {
    const { size, coordinates } = this;
    const context = new OffscreenCanvas(size, size).getContext("2d");
    context.fill(createPolygonPath(polygon));
    const { data } = context.getImageData(0, 0, size, size);
    return (row) =>
      this.mask[row] &&
      data[4 * ((coordinates[2 * row + 1] | 0) * size + (coordinates[2 * row] | 0)) + 3] > 127;
  }

  drawLasso(polygon) {
    this.context.fillStyle = "#0072b218";
    this.context.strokeStyle = this.rows.theme.foreground;
    this.context.lineWidth = this.pixelRatio;
    this.context.fill(createPolygonPath(polygon));
    this.context.stroke(createPolygonPath(polygon));
  }

  highlightRow(row) {
    const ring = new Path2D();
    ring.arc(
      this.coordinates[2 * row],
      this.coordinates[2 * row + 1],
      this.radius + 4 * this.pixelRatio,
      0,
      7,
    );
    this.context.strokeStyle = this.rows.theme.foreground;
    this.context.lineWidth = 1.5 * this.pixelRatio;
    this.context.stroke(ring);
  }
}

function createPolygonPath(polygon) {
  const path = new Path2D();
  for (const [x, y] of polygon) path.lineTo(x, y);
  path.closePath();
  return path;
}
