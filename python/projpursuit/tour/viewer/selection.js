// The selection and the painted groups: their controls, and their synchronization with Python.

class SelectionPanel {
  /** `onChange` is called after the selection changes, and `onPaint` after the groups do. */
  constructor(model, rows, { onChange, onPaint }) {
    Object.assign(this, { model, rows, onChange, onPaint });
    const copySelection = () =>
      navigator.clipboard.writeText(JSON.stringify(rows.getSelectedIndices()));
    const swatches = rows.groupColumn.classes.map((name, group) =>
      updateElement(createButton("", `Paint as ${name}`, () => this.paintSelection(group)), {
        class: "pp-swatch",
        style: `background: ${rows.palette.classes[group]}`,
      }),
    );
    const eraseButton = createButton("Erase", "Remove the paint", () => this.paintSelection(NaN));
    this.countText = createHtml("span");
    this.contrastTable = createHtml("table", { class: "pp-contrast" });
    this.element = createHtml(
      "div",
      { class: "pp-selection" },
      createHtml(
        "div",
        { class: "pp-buttons" },
        this.countText,
        createButton("Copy", "Copy the zero-based row indices", copySelection),
        createButton("Clear", "Esc", () => this.clearSelection()),
      ),
      createHtml(
        "div", { class: "pp-buttons" }, createHtml("span", {}, "Paint"), ...swatches, eraseButton,
      ),
      this.contrastTable,
    );
  }

  /** Selects the included rows that satisfy `predicate`. `shouldExtend` keeps the selected rows. */
  selectRows(predicate, shouldExtend) {
    const { rows } = this;
    const isSelected = (row) =>
      (shouldExtend && rows.selected[row]) || (rows.included[row] && predicate(row));
    syncState(this.model, "selection", rows.getTableIndices(isSelected));
  }

  clearSelection() {
    syncState(this.model, "selection", []);
  }

  readSelection() {
    const { rows } = this;
    const selectedIndices = new Set(this.model.get("selection"));
    rows.setSelection((row) => selectedIndices.has(rows.indices[row]));
    this.element.hidden = !rows.selectedCount;
    this.countText.textContent = `${formatCount(rows.selectedCount)} selected`;
    this.contrastTable.replaceChildren(...describeContrast(rows));
    this.onChange();
  }

  /** Moves the selected rows to `group`, or to none if it is NaN. */
  paintSelection(group) {
    const selection = this.rows.getSelectedIndices();
    const [selectedIndices, groups] = [new Set(selection), this.model.get("_groups")];
    const updatedGroups = this.rows.groupColumn.classes.map((_, i) =>
      (groups[i] ?? [])
        .filter((index) => !selectedIndices.has(index))
        .concat(i === group ? selection : []),
    );
    syncState(this.model, "_groups", updatedGroups);
    this.clearSelection();
    // The clicked button is now hidden, and would lose the keyboard focus to the notebook.
    this.element.closest(".pp-tour").focus({ preventScroll: true });
  }

  readGroups() {
    const { rows } = this;
    const groupsByIndex = new Map(
      this.model.get("_groups").flatMap((indices, group) => indices.map((index) => [index, group])),
    );
    rows.groups = rows.indices.map((index) => groupsByIndex.get(index) ?? NaN);
    this.onPaint(groupsByIndex.size > 0);
  }
}

function syncState(model, name, value) {
  model.set(name, value);
  model.save_changes();
}
