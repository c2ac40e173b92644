// The viewer component, which connects the player, the plot and the panels to the model.

/** The animation when the view changes discontinuously. */
const TRANSITION_DURATION_MS = 350;
const TITLES = { grand: "Grand tour", guided: "Guided tour", between: "Tour of given views" };
const HELP_TEXT = "Drag an axis to rotate the view. Draw around points to select, paint or search"
  + " them; Shift adds. Space plays, ← and → step, Esc clears.";

class Viewer {
  /** `model` is an anywidget model, or its replacement in a saved page. */
  constructor(model) {
    const { names, path, colorIndex, initialFrame, id } = model.get("_description");
    Object.assign(this, { model, names, zoom: 1, sliceFraction: 0.1 });
    this.tour = { ...path, frames: decodeArray(Float32Array, model.get("_frames")) };
    this.rows = new Rows(model);
    /** The columns that are switched on. */
    this.enabledColumns = [...names.keys()];
    this.createComponents();
    this.buildElement();
    if (id) this.element.dataset.viewerId = id;
    this.colorByColumn(colorIndex ?? -1);
    this.loadPath(this.tour, initialFrame);

    const listeners = {
      "change:selection": () => this.selectionPanel.readSelection(),
      "change:_groups": () => this.selectionPanel.readGroups(),
      "change:_view": () => this.readView(),
    };
    for (const listener of Object.values(listeners)) listener();
    listeners["msg:custom"] = (...message) => this.searchPanel.handleResponse(...message);
    for (const entry of Object.entries(listeners)) model.on(...entry);
    this.listeners = listeners;
    if (!this.player.manualView) {
      const prefersReducedMotion = matchMedia("(prefers-reduced-motion: reduce)").matches;
      this.player.setPlaying(initialFrame === undefined && !prefersReducedMotion);
    }
    this.connectObservers();
  }

  createComponents() {
    const { model, rows, names } = this;
    this.player = new Player(names.length, {
      onJump: () => this.startTransition(),
      onChange: () => this.writeView(),
    });
    this.plot = new Plot(rows, this.player, {
      onSelect: (...selection) => this.selectionPanel.selectRows(...selection),
      onChange: () => this.requestRedraw(),
    });
    this.axisDiagram = new AxisDiagram(names, (column) => this.startAxisDrag(column));
    this.selectionPanel = new SelectionPanel(model, rows, {
      onChange: () => {
        this.searchPanel.updateSearchButton();
        this.requestRedraw();
      },
      onPaint: (hasGroups) =>
        this.colorByColumn(hasGroups ? rows.columns.indexOf(rows.groupColumn) : this.colorIndex),
    });
    this.searchPanel = new SearchPanel(model, rows, {
      getState: () => {
        this.player.setPlaying(false);
        return { view: this.getView(), columns: this.enabledColumns, colorIndex: this.colorIndex };
      },
      onPath: (path) => this.playPath(path),
    });
  }

  connectObservers() {
    const { canvas, renderer } = this.plot;
    // Nothing is drawn while the viewer is outside the viewport.
    const observers = [
      new IntersectionObserver((entries) => {
        this.isVisible = entries.at(-1).isIntersecting;
        this.updateTheme();
        this.requestRedraw();
      }),
      new ResizeObserver(() => {
        if (canvas.clientWidth > 40) renderer.resizeCanvas(canvas.clientWidth);
        this.requestRedraw();
      }),
    ];
    for (const observer of observers) observer.observe(canvas);
    this.observers = [...observers, observeTheme(() => this.updateTheme())];
  }

  dispose() {
    for (const observer of this.observers) observer.disconnect();
    for (const entry of Object.entries(this.listeners)) this.model.off(...entry);
    this.isVisible = false;
  }

  buildElement() {
    this.sizeText = createHtml("small");
    this.backButton = createButton("Back to the tour", "Resume, with all rows", () =>
      this.playPath(this.tour, this.tourPosition),
    );
    const title =
      createHtml("div", {}, createHtml("strong", {}, TITLES[this.tour.kind]), this.sizeText);
    this.element = createHtml(
      "div",
      { class: "pp-tour", tabindex: 0, onkeydown: (event) => this.handleKeyDown(event) },
      createHtml(
        "div", { class: "pp-main" }, this.plot.element, this.player.element, this.buildSliders(),
      ),
      createHtml(
        "div",
        { class: "pp-side" },
        createHtml("div", { class: "pp-header" }, title, this.backButton),
        this.axisDiagram.element,
        ...this.buildColumnControls(),
        ...this.searchPanel.elements,
        this.selectionPanel.element,
        createHtml("small", { class: "pp-help" }, HELP_TEXT),
      ),
    );
    // In a notebook, these keys would otherwise act on the cell.
    this.element.dataset.lmSuppressShortcuts = "true";
  }

  buildSliders() {
    const createLogSlider = (name, target, property) => {
      const initialValue = target[property];
      const oninput = (event) => {
        target[property] = initialValue * 2 ** event.target.value;
        this.requestRedraw();
      };
      const range = { type: "range", min: -2, max: 2, step: 0.1, value: 0 };
      return createHtml("input", { ...range, "aria-label": name, oninput });
    };
    const thicknessSlider = createLogSlider("Thickness", this, "sliceFraction");
    thicknessSlider.disabled = true;
    const sliceCheckbox = createCheckbox("Slice", false, ({ checked }) => {
      this.isSliced = checked;
      thicknessSlider.disabled = !checked;
      this.requestRedraw();
    });
    sliceCheckbox.title = "Show the rows nearest the plane of the view, to reveal hollows";
    return createHtml(
      "div",
      { class: "pp-sliders" },
      createField("Speed", createLogSlider("Speed", this.player, "speed")),
      createField("Zoom", createLogSlider("Zoom", this, "zoom")),
      createHtml("div", { class: "pp-field" }, sliceCheckbox, thicknessSlider),
    );
  }

  buildColumnControls() {
    const { names, rows } = this;
    this.dragMenu = createMenu("Drag", [[-1, "the nearest axis"], ...names.entries()], (column) => {
      this.axisDiagram.pinnedColumn = column;
      this.requestRedraw();
    });
    const colorableColumns = [...rows.columns.entries()]
      .filter(([, column]) => rows.isColorable(column))
      .map(([index, column]) => [index, column.name]);
    this.colorMenu = createMenu(
      "Colour", [[-1, "none"], ...colorableColumns], (index) => this.colorByColumn(index),
    );
    this.legend = createHtml("div", { class: "pp-legend" });
    const switchColumns = () => {
      this.enableColumns([...names.keys()].filter((i) => this.columnCheckboxes[i].checked));
      this.writeView();
    };
    const labels = names.map((name) => createCheckbox(name, true, switchColumns));
    this.columnCheckboxes = labels.map((label) => label.querySelector("input"));
    this.enableColumns(this.enabledColumns);
    return [
      createHtml(
        "details",
        { class: "pp-columns" },
        createHtml("summary", {}, "Columns"),
        createHtml("div", {}, ...labels),
      ),
      createField("Drag", this.dragMenu),
      createField("Colour", this.colorMenu),
      this.legend,
    ];
  }

  // Rows, columns and colors

  /** Switches to the tour or to the path of a search, which may include only some rows. */
  loadPath(path, position) {
    if (this.player.path === this.tour) this.tourPosition = this.player.position;
    this.player.loadPath(path, position);
    this.rows.includeRows(path.included, path.center);
    this.slice = undefined;
    this.backButton.hidden = path === this.tour;
    this.selectionPanel.readSelection();
    this.describeSize();
  }

  playPath(path, position) {
    this.loadPath(path, position);
    this.player.setPlaying(true);
  }

  enableColumns(columns) {
    this.startTransition();
    Object.assign(this, { enabledColumns: columns, slice: undefined });
    const enabled = new Set(columns);
    this.columnCheckboxes.forEach((checkbox, column) => {
      checkbox.checked = enabled.has(column);
      checkbox.disabled = checkbox.checked && columns.length <= 2;
      this.dragMenu.options[column + 1].disabled = !checkbox.checked;
    });
    if (!enabled.has(this.axisDiagram.pinnedColumn)) {
      this.dragMenu.value = this.axisDiagram.pinnedColumn = -1;
    }
    this.describeSize();
  }

  describeSize() {
    const describeCount = (count, total, noun) =>
      `${count < total ? `${formatCount(count)} of ` : ""}${formatCount(total)} ${noun}`;
    this.sizeText.textContent = [
      describeCount(this.rows.includedCount, this.rows.totalCount, "rows"),
      describeCount(this.enabledColumns.length, this.names.length, "columns"),
    ].join(", ");
  }

  colorByColumn(index) {
    const onSelect = (predicate, event) =>
      this.selectionPanel.selectRows(predicate, event.shiftKey);
    this.colorMenu.value = this.colorIndex = index;
    this.legend.replaceChildren(...this.rows.colorByColumn(this.rows.columns[index], onSelect));
    this.requestRedraw();
  }

  updateTheme() {
    const theme = hasDarkBackground(this.element) ? THEMES.dark : THEMES.light;
    if (theme === this.rows.theme) return;
    this.rows.theme = theme;
    this.element.style.colorScheme = theme.name;
    this.colorByColumn(this.colorIndex);
  }

  // The view

  /** Returns the player's view without the columns that are switched off. */
  getView() {
    const view = this.player.getView();
    if (this.enabledColumns.length === this.names.length) return view;
    return this.matchRadius(restrictView(view, this.enabledColumns), view);
  }

  /** Rescales `view` to the radius of `reference`, in which large loadings may have canceled. */
  matchRadius(view, reference) {
    const factor = this.rows.estimateRadius(reference) / this.rows.estimateRadius(view);
    return view.map((loading) => loading * factor);
  }

  /** Sends the paused view to Python, or an empty list during playback. */
  writeView() {
    this.syncedView = this.player.isPlaying ? [] : [...this.getView()];
    syncState(this.model, "_view", this.syncedView);
    this.requestRedraw();
  }

  /** Pauses at a view that Python has assigned. */
  readView() {
    const view = this.model.get("_view");
    if (view.every((loading, i) => loading === this.syncedView?.[i])) return;
    if (this.player.path !== this.tour) this.loadPath(this.tour, this.tourPosition);
    this.enableColumns([...this.names.keys()]);
    this.player.manualView = Float64Array.from(view);
    this.player.setPlaying(false);
  }

  startAxisDrag(column) {
    this.transition = undefined;
    this.player.setPlaying(false);
    const [start, columns] = [this.getView(), this.enabledColumns];
    return {
      onMove: (endpoint) => {
        const view =
          moveColumnAxis(selectColumns(start, columns), columns.indexOf(column), endpoint);
        this.player.manualView =
          this.matchRadius(expandColumns(view, columns, this.names.length), start);
        this.requestRedraw();
      },
      onEnd: () => this.writeView(),
    };
  }

  startTransition() {
    this.transition = this.displayed && { ...this.displayed, start: performance.now() };
  }

  requestRedraw() {
    if (this.isVisible) this.frameRequest ??= requestAnimationFrame((now) => this.renderFrame(now));
  }

  renderFrame(now) {
    const { player, rows, zoom } = this;
    if (player.isPlaying && !this.transition) player.advancePosition(now);
    this.frameRequest = undefined;
    let view = this.getView();
    let offset = splitAxes(view).map((axis) => dot(axis, rows.center));
    if (this.transition) {
      const fraction = clamp((now - this.transition.start) / TRANSITION_DURATION_MS, 0, 1);
      const eased = fraction * fraction * (3 - 2 * fraction);
      view = interpolateViews(this.transition.view, view, eased);
      offset = interpolateViews(this.transition.offset, offset, eased);
      if (fraction === 1) this.transition = undefined;
    }
    this.displayed = { view, offset };
    const computeSliceMask = (coordinates) =>
      (this.slice ??= new Slice(rows, this.enabledColumns))
        .computeMask(view, coordinates, this.sliceFraction);
    this.plot.drawView(view, {
      offset,
      zoom,
      computeMask: this.isSliced && computeSliceMask,
      drawnCount: rows.includedCount * (this.isSliced ? this.sliceFraction : 1),
    });
    this.axisDiagram.drawView(view, this.enabledColumns);
    player.drawPosition();
    if (player.isPlaying || this.transition) this.requestRedraw();
  }

  handleKeyDown(event) {
    const { player } = this;
    const stepFrames = (frames) => player.seekFrame(Math.round(player.position) + frames);
    const action = {
      " ": () => player.setPlaying(!player.isPlaying),
      ArrowLeft: () => stepFrames(-1),
      ArrowRight: () => stepFrames(1),
      Escape: () => this.selectionPanel.clearSelection(),
    }[event.key];
    if (!action || (event.target !== this.element && event.key !== "Escape")) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }
}

function render({ model, el }) {
  const viewer = new Viewer(model);
  el.append(viewer.element);
  return () => viewer.dispose();
}

export default { render };
