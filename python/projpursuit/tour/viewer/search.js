// The controls of a search, which runs in Python, and the request and response messages.

/** After this time without a response, the buttons are enabled again. A late response is used. */
const RESPONSE_TIMEOUT_MS = 5000;
/** With the transition to its first frame, the path of a search plays for about two seconds. */
const SEARCH_DURATION_SECONDS = 1.7;

class SearchPanel {
  /**
   * `getState()` pauses playback and returns `{ view, columns, colorIndex }`. `onPath(path)`
   * receives the result. In a saved page `model` has no `send`, because there is no kernel.
   */
  constructor(model, rows, { getState, onPath }) {
    Object.assign(this, { model, rows, getState, onPath });
    const { indexNames } = model.get("_description");
    this.indexMenu = createMenu("Index", [...indexNames.entries()], () => {});
    this.climbButton = createButton(
      "Climb from here", "Maximize the index from this view", () => this.sendRequest(true),
    );
    this.searchButton = createButton(
      "", "Find the best view of these rows, from many starts", () => this.sendRequest(false),
    );
    this.status = createHtml("small", { role: "status" });
    this.elements = [
      createField("Index", this.indexMenu),
      createHtml("div", { class: "pp-buttons pp-search" }, this.climbButton, this.searchButton),
      this.status,
    ];
    this.indexMenu.disabled = !model.send;
    if (!model.send) this.setStatus("A search runs in Python: use show() in a notebook.", true);
  }

  updateSearchButton() {
    this.searchButton.textContent = this.rows.selectedCount ? "Search selection" : "Search all";
  }

  setStatus(text, isDisabled = false) {
    clearTimeout(this.timer);
    this.status.textContent = text;
    this.climbButton.disabled = this.searchButton.disabled = isDisabled;
  }

  /** A local search uses the included rows. A global one uses the selection, if there is one. */
  sendRequest(isLocal) {
    const { rows } = this;
    const { view, columns, colorIndex } = this.getState();
    const mask = !isLocal && rows.selectedCount ? rows.selected : rows.included;
    // The views of one widget all receive each response, so a request has a random identifier.
    this.request = { id: Math.random(), isLocal, included: mask.slice() };
    this.setStatus("Searching…", true);
    this.timer = setTimeout(
      () => this.setStatus("No response yet: the kernel is busy or disconnected."),
      RESPONSE_TIMEOUT_MS,
    );
    try {
      this.model.send({
        id: this.request.id,
        start: isLocal ? [...view] : null,
        rows: mask.includes(0) ? rows.findRows((row) => mask[row]) : null,
        columns,
        indexPosition: Number(this.indexMenu.value),
        colorIndex: rows.columns[colorIndex] === rows.groupColumn ? "groups" : colorIndex,
      });
    } catch {
      this.setStatus("The kernel is disconnected. Run the cell again.");
    }
  }

  handleResponse({ id, path, error }, buffers) {
    if (id !== this.request?.id) return;
    if (!path) {
      this.setStatus(`The search failed: ${error}`);
      return;
    }
    const { isLocal, included } = this.request;
    const [from, to] =
      [path.indexValues[0], path.indexValues.at(-1)].map((value) => value?.toPrecision(3));
    if (!isLocal) this.setStatus(`The best view has index ${to}.`);
    else if (from === to) this.setStatus("This view is a local maximum.");
    else this.setStatus(`The index increases from ${from} to ${to}.`);
    const frames = decodeArray(Float32Array, buffers[0]);
    this.onPath({ ...path, frames, included, duration: SEARCH_DURATION_SECONDS });
  }
}
