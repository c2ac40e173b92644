// The slice display: only the rows near the plane of the view are drawn in full.

/** The number of rows from which the thickness is estimated in each frame. */
const SLICE_SAMPLE_COUNT = 2000;

class Slice {
  /** The plane passes through `rows.center`. Distances are in the standardized `columns`. */
  constructor(rows, columns) {
    const { points, center, count } = rows;
    this.rows = rows;
    this.squaredNorms = new Float64Array(count).map((_, row) => {
      let sum = 0;
      for (const i of columns) sum += (points[row * center.length + i] - center[i]) ** 2;
      return sum;
    });
    this.isPlanar = columns.length === 2;
    this.mask = new Uint8Array(count);
  }

  /**
   * Flags the `fraction` of the included rows nearest the plane. `coordinates` are the centered
   * projections on `view`. A fixed thickness would contain almost no rows in many dimensions.
   */
  computeMask(view, coordinates, fraction) {
    const { squaredNorms, mask, rows } = this;
    if (this.isPlanar) return rows.included;
    const [, [a, b, c, d]] = computeSquareRoots(computeGramMatrix(view));
    const getSquaredDistance = (row) => {
      const x = coordinates[2 * row];
      const y = coordinates[2 * row + 1];
      return squaredNorms[row] - (a * x + b * y) ** 2 - (c * x + d * y) ** 2;
    };
    const sample = rows.findRows((row) => rows.included[row], SLICE_SAMPLE_COUNT);
    const distances = Float64Array.from(sample, getSquaredDistance).sort();
    const threshold = distances[Math.ceil(fraction * distances.length) - 1];
    for (let row = 0; row < mask.length; row++) {
      mask[row] = rows.included[row] && getSquaredDistance(row) <= threshold;
    }
    return mask;
  }
}
