// The scatter plot and its pointer input: the tooltip and the lasso.

class Plot {
  /** `onSelect(predicate, shouldExtend)` receives each lasso. `onChange` requests a redraw. */
  constructor(rows, player, { onSelect, onChange }) {
    Object.assign(this, { rows, player, onSelect, onChange, hoveredRow: -1 });
    const setPointer = (pointer) => {
      this.pointer = pointer;
      onChange();
    };
    this.canvas = createHtml("canvas", {
      role: "img",
      "aria-label": "The rows in the current view",
      onpointermove: (event) => setPointer(this.renderer.locatePointer(event)),
      onpointerleave: () => setPointer(undefined),
    });
    this.renderer = new Renderer(this.canvas, rows);
    addDragListener(this.canvas, (event) => this.startLasso(event));
    this.tooltip = createHtml("div", { class: "pp-tooltip", role: "tooltip", hidden: "" });
    this.element = createHtml("div", { class: "pp-plot" }, this.canvas, this.tooltip);
  }

  drawView(view, options) {
    this.renderer.drawView(view, options);
    if (this.lassoPolygon) this.renderer.drawLasso(this.lassoPolygon);
    this.drawHover();
  }

  drawHover() {
    const { renderer, pointer, tooltip } = this;
    const row = pointer && !this.lassoPolygon ? renderer.findNearestRow(pointer) : -1;
    tooltip.hidden = row < 0;
    if (row < 0) return;
    renderer.highlightRow(row);
    if (row !== this.hoveredRow) tooltip.replaceChildren(...this.rows.describeRow(row));
    this.hoveredRow = row;
    const [x, y] = pointer.map((coordinate) => (100 * coordinate) / renderer.size);
    const getOffset = (percent) => (percent < 50 ? "14px" : "calc(-100% - 14px)");
    tooltip.style.cssText = `left: ${x}%; top: ${y}%; translate: ${getOffset(x)} ${getOffset(y)}`;
  }

  /** A drag selects the rows that it encloses, and a click selects one. Playback pauses for it. */
  startLasso(startEvent) {
    const { renderer, player } = this;
    const wasPlaying = player.isPlaying;
    const polygon = (this.lassoPolygon = [renderer.locatePointer(startEvent)]);
    if (wasPlaying) player.setPlaying(false);
    return {
      onMove: (event) => polygon.push(renderer.locatePointer(event)),
      onEnd: () => {
        const [x, y] = polygon[0];
        const isClick = polygon.every(
          (point) => Math.hypot(point[0] - x, point[1] - y) < 4 * renderer.pixelRatio,
        );
        const clickedRow = renderer.findNearestRow(polygon[0]);
        this.lassoPolygon = undefined;
        this.onSelect(
          isClick ? (row) => row === clickedRow : renderer.createPolygonTest(polygon),
          startEvent.shiftKey,
        );
        if (wasPlaying) player.setPlaying(true);
        this.onChange();
      },
    };
  }
}
