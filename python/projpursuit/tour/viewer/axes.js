// The axis diagram: the projection of each column's axis in the view. An axis can be dragged.

const MAX_AXES = 12;
const DIAGRAM_RADIUS = 92;
const [DIAGRAM_HALF_WIDTH, DIAGRAM_HALF_HEIGHT] = [130, 110];
const LINE_HEIGHT = 13;
const LABEL_FONT = "11px system-ui, sans-serif";
const MAX_LABEL_WIDTH = 126;
/** A shorter axis, as a fraction of the longest, has no label. */
const MIN_LABELED_LENGTH = 0.1;
/** An axis of at least this fraction of the longest always has a label. */
const LONG_AXIS_LENGTH = 0.3;

/** Returns the text and half-width of a label. A long name loses its middle, as suffixes differ. */
function createLabel(name, context) {
  const characters = [...name];
  let text = name;
  let count = Math.min(characters.length >> 1, 16);
  for (; count > 1 && context.measureText(text).width > MAX_LABEL_WIDTH; count--) {
    text = [...characters.slice(0, count), "…", ...characters.slice(1 - count)].join("");
  }
  return { text, halfWidth: context.measureText(text).width / 2 + 2 };
}

function createAxis() {
  const parts = {
    connector: createSvg("line", { class: "pp-connector" }),
    line: createSvg("line"),
    handle: createSvg("circle", { r: 3.5 }),
    label: createSvg("text"),
    title: createSvg("title"),
  };
  return {
    ...parts, group: createSvg("g", {}, ...Object.values(parts)), column: -1, endpoint: [0, 0],
  };
}

const doBoxesOverlap = (left, right) =>
  Math.abs(left.y - right.y) < (left.height + right.height) / 2 &&
  Math.abs(left.x - right.x) < left.halfWidth + right.halfWidth;

/** Returns the point of `box` that is nearest to (x, y). */
const findNearestPoint = (box, [x, y]) => [
  clamp(x, box.x - box.halfWidth, box.x + box.halfWidth),
  clamp(y, box.y - box.height / 2, box.y + box.height / 2),
];

/**
 * Returns the nearest free box for a label on the ray beyond the point (x, y). If there is none, it
 * returns the nearest free box anywhere when `isRequired`, and otherwise null.
 */
function findLabelBox(halfWidth, [x, y], occupiedBoxes, isRequired) {
  const length = Math.hypot(x, y);
  const [unitX, unitY] = [x / (length || 1), y / (length || 1)];
  const [maxX, maxY] = [DIAGRAM_HALF_WIDTH - halfWidth, DIAGRAM_HALF_HEIGHT - LINE_HEIGHT / 2];
  const createBox = (boxX, boxY) =>
    ({ halfWidth, height: LINE_HEIGHT, x: clamp(boxX, -maxX, maxX), y: clamp(boxY, -maxY, maxY) });
  const countOverlaps = (box) => occupiedBoxes.filter((other) => doBoxesOverlap(box, other)).length;
  for (let radius = length + 8; radius < Math.min(length + 50, DIAGRAM_RADIUS + 10); radius += 6) {
    const shift = clamp(2 * unitX, -1, 1) * halfWidth;
    const box = createBox(unitX * radius + shift, unitY * (radius + 4));
    if (!countOverlaps(box)) return box;
  }
  if (!isRequired) return null;
  let [bestBox, minCost] = [null, Infinity];
  for (let boxY = -maxY; boxY <= maxY; boxY += LINE_HEIGHT / 3) {
    for (let step = -4; step <= 4; step++) {
      const box = createBox((maxX * step) / 4, boxY);
      const [nearestX, nearestY] = findNearestPoint(box, [x, y]);
      // A box nearer the center would cover the axes.
      const distance = Math.hypot(nearestX - x, nearestY - y) - 0.2 * Math.hypot(box.x, box.y);
      const cost = distance < minCost ? distance + 1000 * countOverlaps(box) : Infinity;
      if (cost < minCost) [bestBox, minCost] = [box, cost];
    }
  }
  return bestBox;
}

class AxisDiagram {
  /** `onDragStart(column)` returns the handlers `onMove(endpoint)` and `onEnd()`. */
  constructor(names, onDragStart) {
    this.names = names;
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    context.font = LABEL_FONT;
    this.labels = names.map((name) => createLabel(name, context));
    /** The column selected in the menu, which is always shown and receives every drag. */
    this.pinnedColumn = -1;
    this.draggedColumn = -1;
    this.axes = Array.from({ length: Math.min(names.length, MAX_AXES) }, createAxis);
    this.shownAxes = this.axes;
    this.element = createSvg(
      "svg",
      { class: "pp-axes", viewBox: "-130 -110 260 220", role: "img", "aria-label": "Axes" },
      createSvg("circle", { class: "pp-unit-circle", r: DIAGRAM_RADIUS }),
      ...this.axes.map((axis) => axis.group),
    );
    addDragListener(this.element, (event) => {
      const labeledAxis = this.axes.find((axis) => axis.label === event.target);
      const { column } = labeledAxis ?? this.findNearestAxis(this.locatePointer(event));
      this.draggedColumn = this.pinnedColumn >= 0 ? this.pinnedColumn : column;
      const { onMove, onEnd } = onDragStart(this.draggedColumn);
      return {
        onMove: (moveEvent) => onMove(this.locatePointer(moveEvent)),
        onEnd: () => {
          this.draggedColumn = -1;
          onEnd();
        },
      };
    });
  }

  /** Returns the position of a pointer event in the coordinates of the unit circle. */
  locatePointer(event) {
    const point = new DOMPoint(event.clientX, event.clientY);
    const { x, y } = point.matrixTransform(this.element.getScreenCTM().inverse());
    return [x / DIAGRAM_RADIUS, -y / DIAGRAM_RADIUS];
  }

  findNearestAxis([x, y]) {
    const getDistance = ({ endpoint }) => Math.hypot(endpoint[0] - x, endpoint[1] - y);
    return this.shownAxes.reduce(
      (best, axis) => (getDistance(axis) < getDistance(best) ? axis : best),
    );
  }

  /** Draws the longest axes among `enabledColumns`. */
  drawView(view, enabledColumns) {
    const [xLoadings, yLoadings] = splitAxes(view);
    const norm = computeSpectralNorm(view);
    const activeColumn = this.draggedColumn >= 0 ? this.draggedColumn : this.pinnedColumn;
    const lengths = xLoadings.map((loading, column) => Math.hypot(loading, yLoadings[column]));
    const maxLength = lengths.reduce((max, length) => Math.max(max, length));
    const getPriority = (column) => (column === activeColumn ? 2 : lengths[column] / maxLength);
    const columns =
      enabledColumns.toSorted((left, right) => getPriority(right) - getPriority(left));
    this.shownAxes = this.axes.slice(0, columns.length);
    this.axes.forEach((axis, rank) => axis.group.toggleAttribute("hidden", rank >= columns.length));
    const occupiedBoxes = this.shownAxes.map((axis, rank) => {
      axis.column = columns[rank];
      axis.endpoint = [xLoadings[axis.column] / norm, yLoadings[axis.column] / norm];
      const [x, y] = axis.endpoint.map((coordinate) => DIAGRAM_RADIUS * coordinate);
      return { x, y: -y, halfWidth: 3, height: 4 };
    });
    this.shownAxes.forEach((axis, rank) => {
      const { x, y } = occupiedBoxes[rank];
      updateElement(axis.group, { class: axis.column === activeColumn ? "pp-active" : "" });
      updateElement(axis.line, { x2: x, y2: y });
      updateElement(axis.handle, { cx: x, cy: y });

      const { text, halfWidth } = this.labels[axis.column];
      const priority = getPriority(axis.column);
      const box = priority > MIN_LABELED_LENGTH
        ? findLabelBox(halfWidth, [x, y], occupiedBoxes, priority >= LONG_AXIS_LENGTH)
        : null;
      if (box) occupiedBoxes.push(box);
      const [x2, y2] = box ? findNearestPoint(box, [x, y]) : [x, y];
      updateElement(axis.connector, { x1: x, y1: y, x2, y2 });
      updateElement(axis.label, { x: box?.x ?? 0, y: (box?.y ?? 0) + 4 });
      axis.label.textContent = box ? text : "";
      axis.title.textContent = this.names[axis.column];
    });
  }
}
