// Playback of a path that Rust has interpolated, with its button, slider and readout.

const FRAMES_PER_SECOND = 30;
/** The pause at each view passed to `between`. */
const STOP_DURATION_MS = 900;

class Player {
  /**
   * `onJump` is called before the view changes discontinuously, and `onChange` after playback
   * starts, pauses or seeks.
   */
  constructor(columnCount, { onJump, onChange }) {
    Object.assign(this, { columnCount, onJump, onChange, speed: 1, pausedUntil: 0 });
    this.playButton = createButton("Play", "Space", () => this.setPlaying(!this.isPlaying));
    this.chart = createSvg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
    this.slider = createHtml("input", {
      type: "range",
      min: 0,
      "aria-label": "Frame",
      oninput: () => this.seekFrame(Number(this.slider.value)),
    });
    this.readout = createHtml("span", { class: "pp-readout" });
    const timeline = createHtml("div", { class: "pp-timeline" }, this.chart, this.slider);
    this.element =
      createHtml("div", { class: "pp-playback" }, this.playButton, timeline, this.readout);
  }

  /** Switches to `path`, and draws its stops or its index values on the timeline. */
  loadPath(path, position = 0) {
    this.onJump();
    Object.assign(this, { path, position, direction: 1, manualView: undefined });
    this.lastFrame = this.slider.max = path.stops.at(-1);
    const stopPositions = path.stops.map((stop) => stop / (this.lastFrame || 1));
    const finiteValues = path.indexValues.filter((value) => value !== null);
    const [low, high] = [Math.min(...finiteValues), Math.max(...finiteValues)];
    const toChartY = (value) => 0.95 - 0.9 * (((value ?? low) - low) / (high - low) || 0);
    const curve =
      path.indexValues.map((value, i) => `L${stopPositions[i]} ${toChartY(value)}`).join("");
    const ticks = stopPositions.map((position) => `M${position} 0.15V0.85`).join("");
    this.chart.replaceChildren(
      finiteValues.length
        ? createSvg("path", { class: "pp-index-curve", d: `M0 1${curve}L1 1Z` })
        : createSvg("path", { d: ticks }),
    );
  }

  /** Returns the current view. The frames of a path are close enough for linear interpolation. */
  getView() {
    if (this.manualView) return this.manualView;
    const frameLength = 2 * this.columnCount;
    const getFrame = (index) =>
      this.path.frames.subarray(frameLength * index, frameLength * (index + 1));
    const previous = Math.floor(this.position);
    return interpolateViews(
      getFrame(previous), getFrame(Math.ceil(this.position)), this.position - previous,
    );
  }

  setPlaying(isPlaying) {
    if (isPlaying) {
      const hasEnded = this.path.kind === "guided" && this.position === this.lastFrame;
      if (hasEnded || this.manualView) this.onJump();
      if (hasEnded && !this.manualView) this.position = 0;
      this.manualView = undefined;
    }
    this.isPlaying = isPlaying && this.lastFrame > 0;
    this.previousTime = undefined;
    this.playButton.textContent = this.isPlaying ? "Pause" : "Play";
    this.onChange();
  }

  seekFrame(position) {
    Object.assign(this, { position: clamp(position, 0, this.lastFrame), manualView: undefined });
    this.setPlaying(false);
  }

  /**
   * A grand tour repeats, a `between` tour pauses at stops and reverses, and a guided tour ends. A
   * path with a `duration`, in seconds, plays faster if it would otherwise take longer.
   */
  advancePosition(now) {
    const elapsed = Math.min(now - (this.previousTime ?? now), 200) / 1000;
    this.previousTime = now;
    if (now < this.pausedUntil) return;
    const { kind, stops, duration = Infinity } = this.path;
    const from = this.position;
    if (kind === "between" && (from === 0 || from === this.lastFrame)) {
      this.direction = from ? -1 : 1;
    }
    const frameRate = Math.max(FRAMES_PER_SECOND, this.lastFrame / duration);
    const to = from + this.direction * elapsed * frameRate * this.speed;
    this.position = kind === "grand" ? to % this.lastFrame : clamp(to, 0, this.lastFrame);
    if (kind === "guided" && to >= this.lastFrame) this.setPlaying(false);
    if (kind === "between") {
      const stop = stops.find((frame) => frame !== from && (frame - from) * (frame - to) <= 0);
      if (stop !== undefined) [this.position, this.pausedUntil] = [stop, now + STOP_DURATION_MS];
    }
  }

  drawPosition() {
    const { stops, indexValues } = this.path;
    const value = indexValues[stops.findLastIndex((stop) => stop <= this.position)];
    const frame = `${Math.round(this.position)} / ${this.lastFrame}`;
    const text = typeof value === "number" ? `index ${value.toPrecision(3)}` : frame;
    this.slider.value = this.position;
    this.readout.textContent = this.manualView ? "manual" : text;
  }
}
