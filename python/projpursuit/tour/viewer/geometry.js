// The scripts in this directory are concatenated into one module, in the order of _page.SCRIPTS.
//
// A view is a Float64Array: the loadings of the horizontal axis on the standardized columns, then
// those of the vertical axis. It is scaled so that the canvas spans -1 to 1.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function dot(left, right) {
  let sum = 0;
  for (let i = 0; i < left.length; i++) sum += left[i] * right[i];
  return sum;
}

const splitAxes = (view) => [view.subarray(0, view.length / 2), view.subarray(view.length / 2)];

const interpolateViews = (from, to, fraction) =>
  Float64Array.from(from, (loading, i) => loading + fraction * (to[i] - loading));

/** Returns the matrix [[a, b], [c, d]] times a view whose axes are x and y. */
function transformView([a, b, c, d], view) {
  const [x, y] = splitAxes(view);
  const { length } = x;
  return view.map(
    (_, i) => (i < length ? a * x[i] + b * y[i] : c * x[i - length] + d * y[i - length]),
  );
}

/** Returns [a, b, d], where [[a, b], [b, d]] is the Gram matrix of the axes of a view. */
function computeGramMatrix(view) {
  const [x, y] = splitAxes(view);
  return [dot(x, x), dot(x, y), dot(y, y)];
}

/** Returns the largest singular value. Divided by it, every column's axis is in the unit circle. */
function computeSpectralNorm(view) {
  const [a, b, d] = computeGramMatrix(view);
  return Math.sqrt((a + d) / 2 + Math.hypot((a - d) / 2, b));
}

/** Returns the symmetric square root of [[a, b], [b, d]], and its inverse. */
function computeSquareRoots([a, b, d]) {
  const determinant = Math.sqrt(Math.max(a * d - b * b, 1e-12 * (a + d) ** 2));
  const trace = Math.sqrt(a + d + 2 * determinant);
  return [
    [a + determinant, b, b, d + determinant].map((entry) => entry / trace),
    [d + determinant, -b, -b, a + determinant].map((entry) => entry / (trace * determinant)),
  ];
}

const createRotation = (angle) =>
  [Math.cos(angle), -Math.sin(angle), Math.sin(angle), Math.cos(angle)];

/** Returns the shorter view that has only the loadings of `columns`. */
const selectColumns = (view, columns) =>
  Float64Array.from(splitAxes(view).flatMap((axis) => columns.map((column) => axis[column])));

/** Inverts `selectColumns`, with zero loadings for the other columns. */
function expandColumns(view, columns, columnCount) {
  const expanded = new Float64Array(2 * columnCount);
  columns.forEach((column, i) => {
    expanded[column] = view[i];
    expanded[columnCount + column] = view[columns.length + i];
  });
  return expanded;
}

/** Returns the orthonormal frame nearest to `frame`, whose singular values are at most one. */
function orthonormalizeFrame(frame) {
  // The principal axes are orthogonal already, so they only need normalizing.
  const [a, b, d] = computeGramMatrix(frame);
  const angle = Math.atan2(2 * b, a - d) / 2;
  const rotated = transformView(createRotation(-angle), frame);
  const axes = splitAxes(rotated);
  for (const [axis, other] of [axes, axes.toReversed()]) {
    if (dot(axis, axis) < 1e-8) {
      // The axis has vanished, so the column with the smallest loading replaces it.
      const magnitudes = other.map(Math.abs);
      const column = magnitudes.indexOf(magnitudes.reduce((min, value) => Math.min(min, value)));
      axis.set(other.map((loading, i) => (i === column) - other[column] * loading));
    }
    const norm = Math.sqrt(dot(axis, axis));
    axis.set(axis.map((loading) => loading / norm));
  }
  return transformView(createRotation(angle), rotated);
}

/** Returns the nearest view that uses only `columns` and has the same Gram matrix. */
function restrictView(view, columns) {
  const [root, inverseRoot] = computeSquareRoots(computeGramMatrix(view));
  const frame = orthonormalizeFrame(selectColumns(transformView(inverseRoot, view), columns));
  return expandColumns(transformView(root, frame), columns, view.length / 2);
}

/**
 * Returns the view with the axis of `column` moved to `endpoint`, a point in the unit circle. The
 * other axes are rescaled together, so that the view is still a projection.
 */
function moveColumnAxis(view, column, endpoint) {
  const columnCount = view.length / 2;
  const [root, inverseRoot] = computeSquareRoots(computeGramMatrix(view));
  const frame = transformView(inverseRoot, view);
  const angle = Math.atan2(frame[columnCount + column], frame[column]);
  const norm = computeSpectralNorm(view);
  let [x, y] = transformView(inverseRoot, Float64Array.from(endpoint)).map((value) => value * norm);
  if (columnCount === 2) {
    return transformView(root, transformView(createRotation(Math.atan2(y, x) - angle), frame));
  }
  const excess = Math.max(Math.hypot(x, y) / 0.9999, 1);
  [x, y] = [x / excess, y / excess];
  const [complementRoot] = computeSquareRoots([1 - x * x, -x * y, 1 - y * y]);
  const otherColumns = [...Array(columnCount).keys()].filter((other) => other !== column);
  const moved = transformView(complementRoot, restrictView(frame, otherColumns));
  [moved[column], moved[columnCount + column]] = [x, y];
  return transformView(root, moved);
}

/** Writes the x and y of the first `coordinates.length / 2` rows in a view, and returns them. */
function projectPoints(points, view, coordinates) {
  const columnCount = view.length / 2;
  for (let target = 0, source = 0; target < coordinates.length; target += 2) {
    let x = 0;
    let y = 0;
    for (let column = 0; column < columnCount; column++, source++) {
      x += points[source] * view[column];
      y += points[source] * view[columnCount + column];
    }
    coordinates[target] = x;
    coordinates[target + 1] = y;
  }
  return coordinates;
}
