// DOM helpers. Strings are always appended as text nodes, so a name cannot become markup.

function updateElement(element, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const createHtml = (tag, attributes = {}, ...children) =>
  updateElement(document.createElement(tag), attributes, children);

const createSvg = (tag, attributes = {}, ...children) =>
  updateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const createButton = (text, title, onclick) =>
  createHtml("button", { type: "button", title, onclick }, text);

/** Returns a select element for [value, text] pairs. */
function createMenu(name, choices, onchange) {
  const options = choices.map(([value, text]) => createHtml("option", { value }, text));
  const handleChange = (event) => onchange(Number(event.target.value));
  return createHtml("select", { "aria-label": name, onchange: handleChange }, ...options);
}

const createField = (name, control) =>
  createHtml("label", { class: "pp-field" }, createHtml("span", {}, name), control);

/** Returns a labeled checkbox. `onchange` receives the input element. */
function createCheckbox(text, isChecked, onchange) {
  const input = createHtml("input", { type: "checkbox", onchange: () => onchange(input) });
  input.checked = isChecked;
  return createHtml("label", { class: "pp-checkbox", title: text }, input, text);
}

/** Calls `onStart(event)` on pointerdown. It may return the handlers `onMove` and `onEnd`. */
function addDragListener(element, onStart) {
  let drag;
  element.addEventListener("pointerdown", (event) => {
    drag = event.button === 0 ? onStart(event) : undefined;
    if (drag) element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => drag?.onMove(event));
  element.addEventListener("lostpointercapture", () => {
    drag?.onEnd();
    drag = undefined;
  });
}

const formatCount = (count) => count.toLocaleString("en");

/** Formats `value` to the precision of float32 data whose standard deviation is `scale`. */
function formatNumber(value, scale = Math.abs(value)) {
  if (Number.isNaN(value)) return "missing";
  if (Math.abs(value) < 1e-5 * scale || value === 0) return "0";
  const digits = 5 + Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(scale));
  return String(Number(value.toPrecision(clamp(digits, 1, 15))));
}
