// The values, colors and selection state of the displayed rows.

const GLYPHS = ["●", "■", "▲", "◆", "▼"];
const MAX_TOOLTIP_COLUMNS = 14;
const RADIUS_SAMPLE_COUNT = 1000;

/** Copies bytes from Python, which may be unaligned, to a typed array. */
const decodeArray = (ArrayType, bytes) =>
  new ArrayType(bytes.buffer.slice(bytes.byteOffset, bytes.byteOffset + bytes.byteLength));

const interpolateColors = (from, to, fraction) =>
  [0, 8, 16].reduce((color, shift) => {
    const [start, end] = [(from >> shift) & 255, (to >> shift) & 255];
    return color | ((start + fraction * (end - start)) << shift);
  }, 0);

class Rows {
  constructor(model) {
    const { names, center, scale, annotations, palette, totalCount, maxGroups } =
      model.get("_description");
    Object.assign(this, { palette, totalCount, columnCount: names.length, theme: THEMES.light });
    this.points = decodeArray(Float32Array, model.get("_points"));
    /** The index of each row in the user's table. */
    this.indices = decodeArray(Float64Array, model.get("_row_indices"));
    const count = (this.count = this.indices.length);
    const annotationValues = decodeArray(Float64Array, model.get("_annotations"));
    /** The painted group of each row, or NaN. */
    this.groups = new Float64Array(count).fill(NaN);
    this.groupColumn = {
      name: "painted groups",
      classes: Array.from({ length: maxGroups }, (_, group) => `group ${group}`),
      getValue: (row) => this.groups[row],
    };
    /** The annotation columns, then the projected columns, then the groups. */
    this.columns = [
      ...annotations.map(
        (column, i) => ({ ...column, getValue: (row) => annotationValues[i * count + row] }),
      ),
      ...names.map((name, i) => ({
        name,
        scale: scale[i],
        getValue: (row) => center[i] + scale[i] * this.points[row * names.length + i],
      })),
      this.groupColumn,
    ];
    this.colors = new Int32Array(count);
    this.markers = new Uint8Array(count);
    this.selected = new Uint8Array(count);
    this.selectedCount = 0;
    this.includeRows();
  }

  /** Returns up to `limit` rows that satisfy `predicate`. The rows are in random order. */
  findRows(predicate, limit = Infinity) {
    const rows = [];
    for (let row = 0; row < this.count && rows.length < limit; row++) {
      if (predicate(row)) rows.push(row);
    }
    return rows;
  }

  /** Displays the rows that `included` flags, around the standardized point `center`. */
  includeRows(included = new Uint8Array(this.count).fill(1), center) {
    const { columnCount, points } = this;
    this.included = included;
    this.includedCount = included.reduce((sum, flag) => sum + flag, 0);
    this.center = center ?? new Float64Array(columnCount);
    const sample = this.findRows((row) => included[row], RADIUS_SAMPLE_COUNT);
    this.radiusSample = new Float32Array(sample.length * columnCount).map((_, i) => {
      const column = i % columnCount;
      const row = sample[(i - column) / columnCount];
      return points[row * columnCount + column] - this.center[column];
    });
  }

  /** Returns the radius that contains 90% of the included rows in a view. */
  estimateRadius(view) {
    const count = this.radiusSample.length / this.columnCount;
    const coordinates = projectPoints(this.radiusSample, view, new Float32Array(2 * count));
    const radii =
      new Float32Array(count).map((_, i) => Math.hypot(coordinates[2 * i], coordinates[2 * i + 1]));
    return radii.sort()[Math.floor(0.9 * count)] || 1;
  }

  isColorable(column) {
    return !(column.classes?.length > this.palette.maxClasses);
  }

  /**
   * Colors the rows by `column`, or uniformly if it is undefined, and returns the legend's
   * elements.
   */
  colorByColumn(column, onSelect) {
    const values = Float64Array.from(this.indices, (_, row) => column?.getValue(row) ?? 0);
    this.markers.fill(0);
    const isContinuous = column && !column.classes;
    const legend = isContinuous ? this.colorByValue(values) : this.colorByClass(
      values, column?.classes ?? [], onSelect,
    );
    const missingColor = parseColor(this.palette.missing);
    values.forEach((value, row) => Number.isNaN(value) && (this.colors[row] = missingColor));
    const dimmedColor = parseColor(this.theme.dimmed);
    this.dimmedColors = this.colors.map((color) => interpolateColors(color, dimmedColor, 0.8));
    return legend;
  }

  /**
   * Assigns a color and a marker to each class code, and returns a legend button for each class.
   */
  colorByClass(codes, classNames, onSelect) {
    const hexColors =
      this.palette.classes.map((color) => (color === "#000000" ? this.theme.foreground : color));
    const colors = hexColors.map(parseColor);
    codes.forEach((code, row) => {
      this.colors[row] = colors[code % colors.length];
      this.markers[row] = code / colors.length;
    });
    const presentCodes = new Set(codes);
    return classNames.flatMap((name, code) => {
      if (!presentCodes.has(code)) return [];
      const style = `color: ${hexColors[code % colors.length]}`;
      const entry = createButton(
        name, `Select ${name}`, (event) => onSelect((row) => codes[row] === code, event),
      );
      entry.prepend(createHtml("i", { style }, GLYPHS[Math.floor(code / colors.length)]));
      return entry;
    });
  }

  /** Applies the colormap to continuous values, and returns the color bar. */
  colorByValue(values) {
    // The range excludes 1% at each end, so that an outlier does not remove the contrast.
    const sorted = values.filter(Number.isFinite).sort();
    const trimCount = Math.floor(0.01 * sorted.length);
    const [low, high] = [sorted[trimCount], sorted[sorted.length - 1 - trimCount]];
    const { colormap } = this.theme;
    const colors = colormap.map(parseColor);
    values.forEach((value, row) => {
      const position = clamp((value - low) / (high - low) || 0, 0, 0.9999) * (colors.length - 1);
      this.colors[row] =
        interpolateColors(colors[position | 0], colors[(position | 0) + 1], position % 1);
    });
    const labels =
      [low, high].map((limit) => createHtml("span", {}, formatNumber(limit, 100 * (high - low))));
    const style = `border-image: linear-gradient(to right, ${colormap}) 1`;
    return [createHtml("div", { class: "pp-colorbar", style }, ...labels)];
  }

  setSelection(predicate) {
    this.selected = this.selected.map((_, row) => predicate(row));
    this.selectedCount = this.selected.reduce((sum, flag) => sum + flag, 0);
  }

  /** Returns the sorted indices in the user's table of the rows that satisfy `predicate`. */
  getTableIndices(predicate) {
    return [...this.indices.filter((_, row) => predicate(row)).sort()];
  }

  getSelectedIndices() {
    return this.getTableIndices((row) => this.selected[row]);
  }

  /** Returns the tooltip elements of a row. */
  describeRow(row) {
    const describeColumn = ({ name, classes, scale, getValue }) => {
      const value = getValue(row);
      const exactText = Number.isNaN(value) ? "missing" : String(value);
      const text = scale ? formatNumber(value, scale) : (classes?.[value] ?? exactText);
      return createHtml("div", {}, createHtml("span", {}, name), createHtml("span", {}, text));
    };
    const columns = this.columns.filter((column) => column !== this.groupColumn);
    const lines = columns.slice(0, MAX_TOOLTIP_COLUMNS).map(describeColumn);
    const omittedCount = columns.length - lines.length;
    if (omittedCount) lines.push(
      createHtml("div", {}, createHtml("span", {}, `and ${omittedCount} more`)),
    );
    return [createHtml("strong", {}, `row ${this.indices[row]}`), ...lines];
  }
}
